_target_: scorbench.data.samples.RDataset
label: InstEval
credit: ETH Zurich; through the lme4 package
table: lme4/InstEval
user: s
item: d
rating: "y"
scale: [1, 5]
