"""Fuzzy joins on named columns, and stored indexes to look rows up in."""
