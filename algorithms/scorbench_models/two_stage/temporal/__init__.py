"""The inputs of the two-stage ranker that depend on the order and time of events."""
