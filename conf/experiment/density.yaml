# @package _global_
note: The SCoR family and the SGD baselines on subsampled ML-1M, tuned at each density
hydra:
  sweeper:
    params:
      dataset: ml_1m
      density: 1.0,0.5,0.2,0.1,0.05
      algorithm: bayes_scor,er_scor,scor,sgd,bias_sgd,bias_sgd2
      tuning.trials: "20"
      seed: 0,1,2
