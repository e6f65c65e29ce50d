# The yield is background + √μ × interference + μ × signal. The two terms cancel at some μ, which the data then allow,
# while smaller and larger values are excluded: see excluded_mu.parquet. All numbers are made up.
points:
  mass: {from: 400, to: 800, step: 100}
channels:
  top_pairs:
    observed: [2010, 1490]
    signal:
      yields: {400: [700, 350], 800: [300, 150]}
      uncertainties: {lumi: 2%}
    interference:
      yields: {400: [-800, -420], 800: [-480, -230]}
      uncertainties: {lumi: 2%}
    interpolate: true
    backgrounds:
      total: {yields: [2000, 1500], uncertainties: {lumi: 2%}}
methods:
  cls: {}
