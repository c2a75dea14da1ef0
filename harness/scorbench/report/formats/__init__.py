"""Renderers of a report's document model, one module per output format."""
