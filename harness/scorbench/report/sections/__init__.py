"""Section builders, one module per section. They define content; `formats` renders it."""
