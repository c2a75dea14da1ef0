# A sweep replaces it by a backtest where the data allows, unless split.test_share is set.
_target_: scorbench.data.splits.Holdout
note: A backtest for implicit feedback with real timestamps, and otherwise holdout
