_target_: scorbench.data.splits.Temporal
note: The latest split.test_share of the ratings
