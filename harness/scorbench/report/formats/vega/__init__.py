"""Translation of figures to Vega specifications."""
