"""Data sets, file readers and train-test splits."""
