_target_: scorbench.data.splits.ColdStart
note: A split.user_share of the users keep only split.ratings_left ratings
