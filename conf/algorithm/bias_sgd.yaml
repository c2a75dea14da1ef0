_target_: scorbench_models.baselines.surprise_factors.BiasSGD
label: BiasSGD
note: Biased matrix factorization, from Surprise
search:
  step: {low: 0.004, high: 0.03, log: true}
  penalty: {low: 0.03, high: 0.25, log: true}
  spread: {low: 0.005, high: 0.1, log: true}
grid:
  step: [1e-5, 1e-4, 1e-3, 1e-2]
  penalty: [1e-5, 1e-4, 1e-3, 1e-2]
