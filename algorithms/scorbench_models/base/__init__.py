"""The base class of all recommenders, with its hyperparameters, prediction and top-N logic."""
