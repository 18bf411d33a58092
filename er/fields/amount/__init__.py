"""Sums of money, in cells and in notes."""
