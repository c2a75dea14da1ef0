_target_: scorbench.data.splits.PerUser
note: A random split.test_share of each user's ratings
