_target_: scorbench_models.baselines.ease_time.TimedEASE
label: EASE with time
note: "Ranking only, reads timestamps: EASE on events decayed by age, times a power of recent popularity"
search:
  penalty: {low: 1.0, high: 3000.0, log: true}
  train_half_life: {low: 7.0, high: 3000.0, log: true}
  history_half_life: {low: 0.1, high: 1000.0, log: true}
  popularity_half_life: {low: 0.5, high: 300.0, log: true}
  trend_power: {low: 0.0, high: 1.0}
  popularity_weight: {low: 0.001, high: 3.0, log: true}
  liked_from: {low: 1.0, high: relevant_from}
  weight_power: {low: 0.0, high: 3.0}
