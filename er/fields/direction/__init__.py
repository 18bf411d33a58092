"""Which way the money went: out or in."""
