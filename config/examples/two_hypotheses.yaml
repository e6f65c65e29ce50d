# Spin 0 against spin 2, from five bins in a decay angle. All numbers are made up.
channels:
  angle:
    observed: [27, 22, 25, 19, 21]
    signals:
      spin_0: [14, 14, 14, 14, 14]
      spin_2: [7, 9, 12, 17, 25]
    backgrounds:
      continuum:
        yields: [10, 10, 9, 8, 7]
        uncertainties: {rate: 15%}
methods:
  two_hypotheses: {baseline: spin_0, alternative: spin_2, strength: free}     # only the shapes are compared
figures:
  labels: {spin_0: "$0^+$", spin_2: "$2^+$"}
