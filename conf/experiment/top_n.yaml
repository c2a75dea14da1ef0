# @package _global_
note: Rating models beside ranking models, on top-10 recommendation over all unseen items
top_n: true
hydra:
  sweeper:
    params:
      dataset: ml_100k,ml_1m
      algorithm: bayes_scor,er_scor,scor,bias_sgd,als_wr,p_mean,implicit_als,implicit_bpr
      seed: 0,1,2
