_target_: scorbench_models.baselines.slope_one.SlopeOne
label: Slope One
note: Mean rating differences between items, from Surprise
