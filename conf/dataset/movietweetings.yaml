_target_: scorbench.data.published.Published
label: MovieTweetings
credit: Dooms, De Pessemier and Martens 2013
address: https://raw.githubusercontent.com/sidooms/MovieTweetings/master/snapshots/100K/ratings.dat
sha256: c0dd868c2632d10002ebc928ddc5345f33adeaa59eca52c2941c26a2c5e36fd6
folders: [movietweetings-100k]
files: [ratings.dat]
titles: movies.dat
scale: [0, 10]
size: 100000
