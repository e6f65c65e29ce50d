# The made-up search of scan.yaml with ten times the data, from the same simulation.
points: {mass: [1000, 1500, 2000]}
channels:
  search:
    scale: 10
    observed: [41, 9]
    signal: {table: "signals/{mass}.csv", column: events}
    backgrounds:
      all: {yields: [40, 10], uncertainties: {norm: 10%}}
methods:
  cls: {calculator: asymptotic}
