_target_: scorbench_models.baselines.recent_popular.RecentPopular
label: Recent popular
note: "Ranking only, reads timestamps: the items with the most positive events, decayed by age"
search:
  popularity_half_life: {low: 0.1, high: 1000.0, log: true}
  liked_from: {low: 1.0, high: 5.0}
