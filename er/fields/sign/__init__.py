"""Which way the money went, as two tables tell it."""
