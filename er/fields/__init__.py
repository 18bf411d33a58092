"""Kinds of field: how each is read from cells and from free text."""
