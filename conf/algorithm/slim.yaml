_target_: scorbench_models.baselines.irspack_models.SLIM
label: SLIM
note: "Ranking only: sparse non-negative item-item weights, from irspack"
search:
  penalty: {low: 5.0, high: 3000.0, log: true}
  sparsity_penalty: {low: 0.01, high: 10.0, log: true}
  liked_from: {low: 1.0, high: relevant_from}
  weight_power: {low: 0.0, high: 3.0}
