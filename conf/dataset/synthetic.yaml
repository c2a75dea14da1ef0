_target_: scorbench.data.synthetic.Synthetic
label: Synthetic
