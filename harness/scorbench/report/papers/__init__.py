"""Sections that replicate the figures, results and claims of the SCoR and ER-SCoR papers."""
