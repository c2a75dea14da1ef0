"""Readers for the supported file formats, each of which returns a `LazyTable`."""
