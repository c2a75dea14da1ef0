# @package _global_
note: 100 users with 100 random ratings each, and how well distance detects them
noisy_users: 100
annotations: true
hydra:
  sweeper:
    params:
      dataset: ml_1m
      algorithm: scor,er_scor,bayes_scor
      seed: 0,1,2
