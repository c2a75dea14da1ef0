_target_: scorbench.data.splits.KFold
note: Each of split.folds folds in turn
