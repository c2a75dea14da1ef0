_target_: scorbench_models.baselines.surprise_factors.NMF
label: NMF
note: Non-negative matrix factorization, from Surprise
search:
  dimensions: {low: 10, high: 30, log: true}
  penalty: {low: 0.03, high: 0.3, log: true}
