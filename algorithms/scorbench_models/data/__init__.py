"""Interactions, id vocabularies and the parsing of table columns."""
