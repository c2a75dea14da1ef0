# Every algorithm gets tuning.trials trials, in the `search` space of its own YAML.
method: optuna
