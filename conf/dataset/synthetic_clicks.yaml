_target_: scorbench.data.synthetic.SyntheticClicks
label: Synthetic-Clicks
