"""Garbage collector settings for the processes that scorbench starts itself."""

import gc

GC_THRESHOLD = 20_000


def raise_gc_threshold() -> None:
    """Set the GC threshold to `GC_THRESHOLD`. With the default, GC takes 20% of import time."""
    gc.set_threshold(GC_THRESHOLD)
