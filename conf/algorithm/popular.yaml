_target_: scorbench_models.baselines.popular.Popular
label: Popular
note: "Ranking only: the items with the most positive interactions"
search:
  liked_from: {low: 1.0, high: 5.0}
