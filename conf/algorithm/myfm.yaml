_target_: scorbench_models.baselines.myfm_svdpp.MyFM
label: myFM
note: Bayesian SVD++ on both sides, from myFM (optional extra)
