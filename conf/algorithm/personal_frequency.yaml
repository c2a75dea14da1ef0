_target_: scorbench_models.baselines.personal_frequency.PersonalFrequency
label: Personal frequency
note: "Ranking only, reads any timestamps: the user's own most frequent items, then recently popular ones"
search:
  history_half_life: {low: 1.0, high: 3000.0, log: true}
  popularity_half_life: {low: 0.25, high: 300.0, log: true}
  popularity_weight: {low: 0.001, high: 10.0, log: true}
  liked_from: {low: 1.0, high: relevant_from}
  weight_power: {low: 0.0, high: 2.0}
