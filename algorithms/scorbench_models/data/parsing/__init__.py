"""Conversion of table columns to ratings, shared by DataFrames and all file formats."""
