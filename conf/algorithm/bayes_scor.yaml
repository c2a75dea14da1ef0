_target_: scorbench_models.BayesSCoR
label: Bayesian SCoR
note: Synthetic coordinates averaged over their posterior; this project's model, not the papers'
