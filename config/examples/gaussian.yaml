# Measured rates with correlated errors, and one independent measurement. All numbers are made up.
points:
  mass: {from: 10, to: 100, step: 10}
channels:
  modulation:
    observed: [0.42, -0.13, 0.25]
    sigma: [0.30, 0.22, 0.20]
    correlation: [[1, 0.4, 0.1], [0.4, 1, 0.4], [0.1, 0.4, 1]]      # or covariance, in place of both
    signal: [0.9, 0.5, 0.2]
  rate:
    observed: 5.3
    sigma: 0.4
    signal: {formula: 40 / mass}
    backgrounds: {known: 5.1}
