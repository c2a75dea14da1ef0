# Every point of the SCoR paper's Table 3, which each algorithm's YAML holds as `grid`.
method: grid
