_target_: scorbench.data.splits.Given
note: A predefined test file
