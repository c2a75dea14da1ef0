"""The Python API. Each command of the command line is a wrapper around one of its functions."""
