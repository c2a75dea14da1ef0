_target_: scorbench.data.published.Published
label: SmallNetflix
credit: Netflix Prize ratings, in the subset distributed with GraphChi
folders: [., smallnetflix, small_netflix]
files: [smallnetflix_mm, smallnetflix_mme]
scale: [1, 5]
