# @package _global_
note: 22 rating models, by default and with 20 trials; the strongest also on ML-1M
hydra:
  sweeper:
    params:
      dataset: ml_100k,filmtrust,jester2
      algorithm: "bayes_scor,er_scor,er_scor_pu,er_scor_pu_d0,scor,sgd,bias_sgd,bias_sgd2,svdpp,\
        als,als_wr,als_coord,nmf,rbm,enriched_ae,ui2vec,dtec,user_user,item_item,slope_one,\
        p_mean,myfm"
      tuning.trials: 0,20
      seed: 0,1,2
parts:
  - dataset: ml_1m
    algorithm: bayes_scor,er_scor,bias_sgd,bias_sgd2,als_wr,myfm
    seed: "0"
