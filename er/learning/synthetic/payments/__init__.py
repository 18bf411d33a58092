"""Money that moved, as two sets of books record it."""
