# A blind signal region whose main background is normalised in a control region. All numbers are made up.
points:
  mass: [600, 800, 1000]
blind: [signal_region]
channels:
  control_region:                               # no signal here
    observed: 1260
    backgrounds:
      w_jets: {yields: 1100, uncertainties: {w_norm: free}}
      other: {yields: 90, uncertainties: {other_rate: 20%}}
  signal_region:                                # no `observed` is needed while it is blind
    signal: {600: [30, 22], 800: [9, 14], 1000: [2, 6]}
    backgrounds:
      w_jets: {yields: [310, 105], uncertainties: {w_norm: free, extrapolation: [5%, 9%]}}
      other: {yields: [42, 18], uncertainties: {other_rate: 20%}}
methods:
  cls: {}
