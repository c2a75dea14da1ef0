_target_: scorbench_models.baselines.rp3beta.RP3beta
label: RP3beta
note: "Ranking only: a random walk of three steps, with a popularity discount"
search:
  neighbours: {low: 20, high: 1000, log: true}
  sharpness: {low: 0.1, high: 1.5}
  popularity_discount: {low: 0.0, high: 1.0}
  normalise: {choices: [true, false]}
  liked_from: {low: 1.0, high: relevant_from}
  weight_power: {low: 0.0, high: 3.0}
