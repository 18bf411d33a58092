"""Finding the duplicates within one table."""
