_target_: scorbench_models.ERSCoR
label: ER-SCoR
note: Synthetic coordinates with beliefs, reimplemented from its paper's prose
search:
  step: {low: 0.005, high: 0.1, log: true}
  offset: {low: 0.0, high: 50.0}
  dimensions: {low: 10, high: 128, log: true}
  iterations: {low: 20, high: 400, log: true}
