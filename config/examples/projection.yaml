# Expected limits on a coupling for today's data and for a larger data set. All numbers are made up.
points:
  mass: {from: 10, to: 1000, count: 9, log: true}
channels:
  today: &search
    observed: 131
    signal: {formula: 40 * exp(-mass / 400)}    # events for a coupling of 0.01
    backgrounds:
      total: {yields: 125, uncertainties: {modelling: 5%}}
  upgrade:
    <<: *search
    scale: 20                                   # 20 times the luminosity: expected limits only
combinations:
  today: [today]
  upgrade: [upgrade]
methods:
  cls: {}
quantity: {reference: 0.01, power: 2, label: $g$}
