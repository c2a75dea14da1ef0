_target_: scorbench_models.neural.sasrec.SASRec
label: SASRec
note: "Ranking only, reads timestamps: a causal transformer over the user's latest items, in PyTorch (optional extra)"
search:
  iterations: {low: 5, high: 60, log: true}
  step: {low: 0.0005, high: 0.01, log: true}
  dropout: {low: 0.1, high: 0.6}
  dimensions: {low: 32, high: 128, log: true}
  max_length: {low: 10, high: 200, log: true}
  temperature: {low: 0.03, high: 0.2, log: true}
  liked_from: {low: 1.0, high: relevant_from}
