_target_: scorbench_models.baselines.als_coord.ALSCoord
label: ALS-Coord
note: Least squares with no biases, one factor at a time (CCD++)
search:
  dimensions: {low: 2, high: 40, log: true}
  penalty: {low: 0.02, high: 0.3, log: true}
grid:
  penalty: [0.25, 0.45, 0.65, 0.85]
  weighted_penalty: [false]
