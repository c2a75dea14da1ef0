"""Saving and loading of models. docs/reference/model-format.md specifies the file format."""
