# Made-up data. Run it with the Snakefile beside it, which simulates the signals.
points: {mass: [500, 1000, 1500, 2000]}
refine: {tolerance: 0.5%, max_points: 30}
channels:
  search:
    observed: [41, 9]
    signal: {table: "signals/{mass}.csv", column: events}
    backgrounds:
      all: {yields: [40, 10], uncertainties: {norm: 10%}}
methods:
  cls: {calculator: asymptotic}
