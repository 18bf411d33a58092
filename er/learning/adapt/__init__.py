"""Adapt the shipped model to one pair of tables, from a few hundred verdicts of which some are wrong."""
