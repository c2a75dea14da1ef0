"""Report generation: tables, figures, HTML and PDF, computed from the tracked runs alone."""
