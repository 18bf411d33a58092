"""Calendar dates, in cells and in notes."""
