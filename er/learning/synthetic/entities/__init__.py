"""Things that are not payments, each described by two sources."""
