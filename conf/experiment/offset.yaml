# @package _global_
note: The ER-SCoR paper's sensitivity test, over the distance of the top rating
hydra:
  sweeper:
    params:
      dataset: ml_100k
      algorithm: er_scor,er_scor_pu,er_scor_pu_d0,scor
      algorithm.offset: 0,5,10,15,20,25,30,40,50
      seed: 0,1,2
