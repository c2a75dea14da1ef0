_target_: scorbench_models.baselines.implicit_factors.ImplicitBPR
label: BPR
note: "Ranking only: Bayesian personalized ranking, from implicit"
search:
  dimensions: {low: 8, high: 128, log: true}
  step: {low: 0.002, high: 0.3, log: true}
  penalty: {low: 0.001, high: 0.1, log: true}
  liked_from: {low: 1.0, high: relevant_from}
