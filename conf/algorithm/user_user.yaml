_target_: scorbench_models.baselines.knn.UserUser
label: User-User
note: User-based kNN, from Surprise or, for many users, an equivalent blocked implementation
search:
  neighbours: {low: 10, high: 200, log: true}
  shrinkage: {low: 10.0, high: 1000.0, log: true}
  damping: {low: 0.5, high: 50.0, log: true}
