_target_: scorbench.data.splits.Last
note: Each user's ratings at their latest split.moments timestamps
