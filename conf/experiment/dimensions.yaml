# @package _global_
note: SCoR and ER-SCoR with 5 to 60 dimensions
hydra:
  sweeper:
    params:
      dataset: ml_100k,ml_1m,jester,jester2,small_netflix
      algorithm: scor,er_scor
      algorithm.dimensions: 5,10,20,30,40,50,60
      seed: 0,1,2
