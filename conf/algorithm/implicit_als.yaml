_target_: scorbench_models.baselines.implicit_factors.ImplicitALS
label: Implicit ALS
note: "Ranking only: implicit ALS with uniform regularization, from implicit"
search:
  dimensions: {low: 4, high: 192, log: true}
  penalty: {low: 1.0, high: 300.0, log: true}
  confidence: {low: 1.0, high: 20.0, log: true}
  liked_from: {low: 1.0, high: relevant_from}
  weight_power: {low: 0.0, high: 3.0}
