"""Evaluation of one run: its spec, predictions, top-N recommendations, metrics and record."""
