_target_: scorbench_models.neural.mult_vae.MultVAE
label: Mult-VAE
note: "Ranking only: a variational autoencoder with a multinomial likelihood, in PyTorch (optional extra)"
search:
  iterations: {low: 10, high: 200, log: true}
  step: {low: 0.0005, high: 0.005, log: true}
  dropout: {low: 0.1, high: 0.9}
  dimensions: {low: 32, high: 512, log: true}
  hidden_units: {low: 128, high: 1024, log: true}
  kl_weight: {low: 0.02, high: 1.0, log: true}
  activity_discount: {low: 0.0, high: 1.0}
  masked_loss: {choices: [true, false]}
  liked_from: {low: 1.0, high: relevant_from}
