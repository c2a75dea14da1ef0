_target_: scorbench.data.published.Jester
label: Jester
credit: Goldberg, Roeder, Gupta and Perkins 2001
address: https://eigentaste.berkeley.edu/dataset/archive/jester_dataset_1_2.zip
mirrors:
  - https://web.archive.org/web/20250409222630/https://eigentaste.berkeley.edu/dataset/archive/jester_dataset_1_2.zip
sha256: 4d312fd824d8c8cb2c9c952a7b1fb7c00d1f5fd3ece370f7285aa701d371748b
archive: jester_dataset_1_2.zip
folders: [jester_dataset_1_2, .]
files: [jester-data-2.xls]
scale: [1, 5]
size: 1708993
