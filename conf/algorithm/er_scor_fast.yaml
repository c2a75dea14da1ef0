_target_: scorbench_models.ERSCoR
label: ER-SCoR-fast
note: ER-SCoR with this project's short schedule, a large learning rate that decays
dimensions: 48
iterations: 28
step: 0.2
decay: 0.91
belief_interval: 20
search:
  step: {low: 0.02, high: 0.5, log: true}
  decay: {low: 0.8, high: 1.0}
  offset: {low: 0.0, high: 50.0}
  dimensions: {low: 10, high: 128, log: true}
