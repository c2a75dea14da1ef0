_target_: scorbench.data.samples.RDataset
label: MovieLens-Sample
credit: GroupLens Research; Harper and Konstan 2015; through the dslabs package
table: dslabs/movielens
user: userId
item: movieId
rating: rating
timestamp: timestamp
title: title
scale: [0.5, 5]
