_target_: scorbench_models.baselines.ui2vec.UI2vec
label: UI2vec
note: Nearest items in a skip-gram embedding, reimplemented from a description
search:
  dimensions: {low: 4, high: 48, log: true}
  step: {low: 0.01, high: 0.15, log: true}
  neighbours: {low: 5, high: 100, log: true}
  damping: {low: 0.1, high: 20.0, log: true}
