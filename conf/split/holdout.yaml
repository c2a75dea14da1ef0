_target_: scorbench.data.splits.Holdout
note: A random split.test_share of the ratings
