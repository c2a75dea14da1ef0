_target_: scorbench_models.baselines.tifu_knn.TIFUKNN
label: TIFU-KNN
note: "Ranking only, reads timestamps: the user's decayed item frequencies over baskets, mixed with those of the nearest users"
search:
  neighbours: {low: 10, high: 1500, log: true}
  basket_decay: {low: 0.5, high: 1.0}
  group_decay: {low: 0.1, high: 1.0}
  groups: {low: 1, high: 20, log: true}
  personal_weight: {low: 0.0, high: 0.95}
  liked_from: {low: 1.0, high: relevant_from}
