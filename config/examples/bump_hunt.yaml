# A peak on a dijet function that is fitted to the whole spectrum. All numbers are made up.
points:
  mass: {from: 1300, to: 3500, step: 50}
channels:
  dijet:
    edges: {from: 1000, to: 5000, count: 61, log: true}
    observed: [51295, 45423, 39238, 34557, 30317, 26306, 22961, 19949, 17531, 15118, 13378, 11471, 9931, 8689, 7413,
               6440, 5662, 4925, 4221, 3598, 3185, 2737, 2296, 1999, 1745, 1455, 1250, 1024, 928, 824, 701, 589, 524,
               384, 325, 277, 220, 199, 154, 146, 121, 98, 84, 67, 54, 44, 42, 24, 23, 27, 14, 12, 11, 13, 5, 5, 2, 3,
               4, 2]
    signal:
      shape: crystal_ball         # at the mass, unless it has a position
      width: 5%                   # of the position
      low_tail: {alpha: 1.2, n: 4}
      yields: {formula: 139 * (0.55 - 200 / mass)}      # events for 1 fb
      uncertainties: {lumi: 1.7%}
      scale_uncertainties: {jet_scale: 1%}
      resolution_uncertainties: {jet_resolution: 10%}
    backgrounds:
      qcd: {shape: dijet, order: 3, sqrt_s: 13000}
    spurious_signal: {formula: 40 * (mass / 1500)^-3}   # events
methods:
  cls: {}
quantity: {reference: 1, unit: fb, label: '$\sigma \times B$'}
figures:
  labels: {mass: '$m_{jj}$ [GeV]'}
