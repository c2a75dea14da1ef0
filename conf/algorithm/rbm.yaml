_target_: scorbench_models.baselines.rbm.RBM
label: RBM
note: Restricted Boltzmann machine with a softmax unit for each item
search:
  dimensions: {low: 16, high: 96, log: true}
  step: {low: 0.002, high: 0.1, log: true}
  penalty: {low: 0.0005, high: 0.1, log: true}
  spread: {low: 0.03, high: 0.4, log: true}
