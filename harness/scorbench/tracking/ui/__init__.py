"""The server, saved views and summary pages of the MLflow UI."""
