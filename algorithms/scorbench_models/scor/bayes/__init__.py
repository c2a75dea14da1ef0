"""Bayesian SCoR: an ordinal distance model, with a posterior sampled by Langevin dynamics."""
