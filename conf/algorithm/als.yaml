_target_: scorbench_models.baselines.implicit_factors.ALS
label: ALS
note: Alternating least squares with no biases and uniform regularization, from implicit
search:
  dimensions: {low: 1, high: 12, log: true}
  penalty: {low: 0.1, high: 30.0, log: true}
grid:
  penalty: [0.25, 0.45, 0.65, 0.85]
