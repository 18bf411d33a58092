"""Times of day, in cells and in notes."""
