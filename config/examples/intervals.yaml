# The same counts by the classical and the Bayesian method, and with a power constraint. All numbers are made up.
points:
  mass: [100, 200, 300, 400, 500]
channels:
  window:                       # a selection of its own for each mass
    observed: {100: 12, 200: 2, 300: 13, 400: 3, 500: 1}
    signal:
      yields: {100: 14, 200: 10, 300: 7.5, 400: 5, 500: 3}
      uncertainties: {efficiency: 10%}
    backgrounds:
      total:
        yields: {100: 14.2, 200: 8.2, 300: 5.2, 400: 3.1, 500: 1.2}
        uncertainties: {rate: 10%}
methods:
  classical: {}                                         # empty at 200, where too few events were seen
  constrained: {method: classical, power: 0.16}
  central: {method: classical, side: central, cl: 90%, mid_p: true}
  fc: {power: 0.16}
  bayes: {}
  shortest: {method: bayes, interval: shortest, cl: 90%}
