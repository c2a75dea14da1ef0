_target_: scorbench_models.baselines.enriched_ae.EnrichedAE
label: Enriched_AE
note: Autoencoder on user rows and their negated copies, reimplemented from a description
search:
  step: {low: 0.002, high: 0.05, log: true}
  penalty: {low: 0.02, high: 0.5, log: true}
  dropout: {low: 0.0, high: 0.8}
