"""What a table holds: its kinds of column, value counts and likely typos."""
