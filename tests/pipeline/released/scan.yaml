# Made up. `results/` was written by limitscan 0.1.0, and is kept without its figures and report.
points: {mass: [100, 200]}
channels:
  sr:
    observed: 30
    signal: {100: 4, 200: 6}
    backgrounds: {b: {yields: 28, uncertainties: {norm: 10%}}}
methods:
  cls: {calculator: asymptotic}
