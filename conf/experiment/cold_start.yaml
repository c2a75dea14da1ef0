# @package _global_
note: A fifth of the users keep only 1 to 20 of their ratings for training
hydra:
  sweeper:
    params:
      dataset: ml_100k
      split: cold_start
      split.ratings_left: 1,3,5,10,20
      algorithm: bayes_scor,er_scor,scor,bias_sgd,als_wr,p_mean
      seed: 0,1,2
