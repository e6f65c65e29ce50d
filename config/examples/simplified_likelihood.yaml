# Counts whose background is known only by its covariance matrix. All numbers are made up.
points:
  mass: [300, 500, 700]
channels:
  missing_energy:
    observed: [1040, 418, 185, 71]
    signal: {300: [95, 61, 22, 6], 500: [21, 27, 19, 9], 700: [3, 7, 9, 8]}
    backgrounds:
      total:
        yields: [1010, 432, 176, 66]
        covariance:
          - [2500, 810, 260, 70]
          - [810, 730, 190, 58]
          - [260, 190, 200, 47]
          - [70, 58, 47, 49]
methods:
  cls: {}
