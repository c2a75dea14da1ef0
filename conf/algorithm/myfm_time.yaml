_target_: scorbench_models.baselines.myfm_svdpp.TimedMyFM
label: myFM with time
note: "Reads timestamps: myFM's Bayesian SVD++ on both sides, with the day as a feature (optional extra)"
