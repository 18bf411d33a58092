"""Find the table in a page of cells: its header, and the rows that are data."""
