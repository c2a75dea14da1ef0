_target_: scorbench_models.baselines.bias_sgd2.BiasSGD2
label: BiasSGD2
note: Biased matrix factorization through a sigmoid, with a choice of three losses
search:
  step: {low: 0.005, high: 0.1, log: true}
  penalty: {low: 0.01, high: 0.2, log: true}
  loss: {choices: [logistic, absolute, square]}
grid:
  step: [1e-5, 1e-4, 1e-3, 1e-2]
  penalty: [1e-5, 1e-4, 1e-3, 1e-2]
  loss: [logistic, absolute, square]
