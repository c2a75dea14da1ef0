_target_: scorbench_models.baselines.markov.Markov
label: Markov chain
note: "Ranking only, reads timestamps: the items that most often follow the user's latest items"
search:
  window_decay: {low: 0.0, high: 1.0}
  reverse_weight: {low: 0.0, high: 1.0}
  history_decay: {low: 0.0, high: 1.0}
  popularity_discount: {low: 0.0, high: 0.6}
  popularity_half_life: {low: 0.5, high: 300.0, log: true}
  popularity_weight: {low: 0.001, high: 2.0, log: true}
  liked_from: {low: 1.0, high: relevant_from}
