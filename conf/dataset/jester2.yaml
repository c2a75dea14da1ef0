_target_: scorbench.data.published.Jester
label: Jester2
credit: Goldberg, Roeder, Gupta and Perkins 2001
address: https://eigentaste.berkeley.edu/dataset/archive/jester_dataset_1_3.zip
mirrors:
  - https://web.archive.org/web/20250409222630/https://eigentaste.berkeley.edu/dataset/archive/jester_dataset_1_3.zip
sha256: 7f548d3762d3506cf7cd37d8cb9e3adb67984a7da7aa2d2096d5e0b1b884758d
archive: jester_dataset_1_3.zip
folders: [jester_dataset_1_3, .]
files: [jester-data-3.xls]
scale: [1, 5]
size: 616912
