# @package _global_
note: Top-10 recommendation on ratings and on implicit feedback, with every model tuned on nDCG
objective: ndcg_at_10
hydra:
  sweeper:
    params:
      dataset: ml_100k,filmtrust,lastfm
      algorithm: bayes_scor,ease,ials,rp3beta,slim,popular,er_scor,p_mean
      tuning.trials: "20"
      seed: 0,1,2
