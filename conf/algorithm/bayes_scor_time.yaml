_target_: scorbench_models.TimedBayesSCoR
label: Bayesian SCoR with time
note: "Reads timestamps: Bayesian SCoR whose lists follow order, recency and trends, and whose ratings are corrected by those close in time; this project's model"
