_target_: scorbench.data.splits.Rolling
note: A backtest on split.window_count consecutive windows of split.horizon
