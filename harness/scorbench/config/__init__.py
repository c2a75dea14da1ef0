"""Conversion of Hydra overrides and config files into validated run specs."""
