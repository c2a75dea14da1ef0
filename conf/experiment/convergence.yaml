# @package _global_
note: SCoR against ER-SCoR, in iterations, updates and seconds
hydra:
  sweeper:
    params:
      dataset: ml_100k,ml_1m,jester,jester2,small_netflix
      algorithm: scor,er_scor
      seed: 0,1,2
parts:
  # Whether ER-SCoR has converged by iteration 200 can be tested only with 400 iterations.
  - algorithm: er_scor
    algorithm.iterations: "400"
