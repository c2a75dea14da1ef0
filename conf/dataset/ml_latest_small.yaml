_target_: scorbench.data.published.Published
label: ML-Latest-Small
credit: GroupLens Research; Harper and Konstan 2015
address: https://files.grouplens.org/datasets/movielens/ml-latest-small.zip
sha256: 696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436
archive: ml-latest-small.zip
folders: [ml-latest-small]
files: [ratings.csv]
titles: movies.csv
scale: [0.5, 5]
size: null  # The publisher may change this set.
