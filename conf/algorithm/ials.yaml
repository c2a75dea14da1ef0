_target_: scorbench_models.baselines.irspack_models.IALS
label: iALS
note: "Ranking only: implicit ALS with Rendle's frequency-scaled regularization, from irspack"
search:
  dimensions: {low: 32, high: 256, log: true}
  unobserved_weight: {low: 0.01, high: 1.0, log: true}
  penalty: {low: 0.2, high: 2.0, log: true}
  liked_from: {low: 1.0, high: relevant_from}
  weight_power: {low: 0.0, high: 3.0}
