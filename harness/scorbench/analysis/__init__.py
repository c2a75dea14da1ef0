"""Comparison tables, RANK and significance tests, shared by the terminal, MLflow and the report."""
