_target_: scorbench_models.baselines.p_mean.PMean
label: P-Mean
note: The global mean plus an item bias and a user bias
search:
  damping: {low: 0.1, high: 50.0, log: true}
