# Each default is in its class: docs/guides/sweeps.md lists the overrides.
defaults:
  - _self_
  - dataset: synthetic
  - algorithm: p_mean
  - split: auto
  - tuning: optuna
  - experiment: null

name: ""
rerun: false
report: true
cores: 0

# Set by experiments. Each entry of `parts` is a sub-grid: the main grid with some lists replaced.
note: ""
parts: []

hydra:
  sweeper:
    params: {}  # Hydra's default is null, into which it cannot merge an override.
