_target_: scorbench_models.baselines.surprise_factors.SVDPP
label: SVD++
note: Biased matrix factorization that also uses which items a user rated, from Surprise
search:
  step: {low: 0.003, high: 0.03, log: true}
  penalty: {low: 0.005, high: 0.2, log: true}
  spread: {low: 0.005, high: 0.2, log: true}
grid:
  step: [1e-5, 1e-4, 1e-3, 1e-2]
  penalty: [1e-5, 1e-4, 1e-3, 1e-2]
