"""The words of names and notes."""
