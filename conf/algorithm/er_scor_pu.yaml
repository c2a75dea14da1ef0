_target_: scorbench_models.ERSCoR
label: ER-SCoR-PU
note: ER-SCoR's position updates alone, with no beliefs
dimensions: 40
iterations: 200
step: 0.02
offset: 20.0
beliefs: none
