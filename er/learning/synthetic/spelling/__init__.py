"""The many ways people and systems write one value."""
