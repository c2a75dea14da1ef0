_target_: scorbench_models.baselines.als_wr.ALSWR
label: ALS-WR
note: Alternating least squares with biases and degree-weighted regularization
search:
  penalty: {low: 0.01, high: 0.3, log: true}
  damping: {low: 0.5, high: 30.0, log: true}
