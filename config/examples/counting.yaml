# One counting channel with every form of uncertainty. All numbers are made up.
points:
  mass: [200, 300, 400]
channels:
  signal_region:
    observed: 142
    signal:
      yields: {200: 61, 300: 34, 400: 15.5}
      uncertainties:
        lumi: 2.5%                              # log-normal
        acceptance: {200: 9%, 300: 6%, 400: 5%} # by mass
    backgrounds:
      top:
        yields: 80
        mc_errors: 2.1                          # the simulation's statistical error, in events
        uncertainties:
          lumi: 2.5%
          jet_scale: {up: +8%, down: -6%}       # asymmetric factors
          generator: {up: 84.5, down: 77.0}     # the yields at +1 and -1 sigma
      multijet:
        yields: 40
        uncertainties:
          sideband: {control_events: 200}       # scaled from a Poisson count
      other:
        yields: 15
        uncertainties:
          other_rate: {sigma: 3}                # Gaussian, in events
methods:
  cls: {}
  statistics_only: {method: cls, freeze: all}
