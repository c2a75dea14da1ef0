_target_: scorbench_models.ERSCoR
label: ER-SCoR-PU-D0
note: ER-SCoR with only the global belief
dimensions: 40
iterations: 200
step: 0.02
offset: 20.0
beliefs: global
