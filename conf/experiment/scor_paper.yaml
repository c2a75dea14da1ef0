# @package _global_
note: The SCoR paper's ten systems on its four data sets, 87/13; tuning=paper_grid adds its grid
hydra:
  sweeper:
    params:
      dataset: ml_1m,jester,jester2
      algorithm: scor,sgd,bias_sgd,bias_sgd2,svdpp,als,als_coord,rbm,p_mean,user_user
      split.test_share: "0.13"
parts:
  # The paper uses SmallNetflix's own pair of files.
  - dataset: small_netflix
    split: given
