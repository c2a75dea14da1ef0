_target_: scorbench.data.published.Published
label: FilmTrust
credit: Guo, Zhang and Yorke-Smith 2013
address: https://guoguibing.github.io/librec/datasets/filmtrust.zip
sha256: de4a55cb4ae26f663d88e9ad1ba1fae2d0d6d7a7499e37dc5245bab470c2d13c
archive: filmtrust.zip
folders: [filmtrust]
files: [ratings.txt]
scale: [0.5, 4]
size: 35497
