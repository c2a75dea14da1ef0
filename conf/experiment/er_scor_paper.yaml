# @package _global_
note: The ER-SCoR paper's six systems on its five data sets, 80/20, 3 seeds
annotations: true
hydra:
  sweeper:
    params:
      dataset: ml_100k,ml_1m,jester,jester2,small_netflix
      algorithm: er_scor,er_scor_pu,er_scor_pu_d0,scor,enriched_ae,ui2vec
      seed: 0,1,2
