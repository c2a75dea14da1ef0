_target_: scorbench_models.baselines.ease.EASE
label: EASE
note: "Ranking only: a linear autoencoder in closed form, with dropout and normalized by degree"
search:
  penalty: {low: 1.0, high: 3000.0, log: true}
  dropout: {low: 0.0, high: 0.9}
  activity_discount: {low: 0.0, high: 1.0}
  popularity_discount: {low: -0.1, high: 0.4}
  liked_from: {low: 1.0, high: relevant_from}
  weight_power: {low: 0.0, high: 3.0}
