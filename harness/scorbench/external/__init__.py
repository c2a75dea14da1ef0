"""Export of splits to external programs, and scoring of their predictions."""
