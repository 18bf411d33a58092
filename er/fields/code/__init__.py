"""Identifiers: accounts, references, phone numbers and e-mail addresses."""
