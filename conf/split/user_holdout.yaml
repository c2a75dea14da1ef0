_target_: scorbench.data.splits.UserHoldout
note: A split.user_share of the users, who are scored from a history and not trained on
