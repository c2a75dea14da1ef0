_target_: scorbench_models.SCoR
label: SCoR
note: Synthetic coordinates by Vivaldi's springs, with both phases of its paper
search:
  step: {low: 0.01, high: 0.2, log: true}
  offset: {low: 0.0, high: 50.0}
  dimensions: {low: 10, high: 128, log: true}
  iterations: {low: 500, high: 10000, log: true}
