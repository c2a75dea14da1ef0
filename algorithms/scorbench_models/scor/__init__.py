"""Synthetic-coordinate recommenders, which embed users and items in one Euclidean space."""
