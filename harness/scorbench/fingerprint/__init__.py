"""Hashes of the code, libraries and files that determine the key of a run."""
