_target_: scorbench.data.splits.LeaveOneOut
note: Each user's last event
