# Fit diagnostics beside the limits: pulls, impacts, yields, goodness of fit and more. All numbers are made up.
points:
  mass: [600, 800, 1000]
channels:
  top_control:
    observed: 412
    backgrounds:
      top: {yields: 340, uncertainties: {top_norm: free, b_tagging: 4%}}
      w_jets: {yields: 35, uncertainties: {w_rate: 15%, jet_scale: 3%}}
  signal_region:
    observed: [179, 79, 51, 16]
    signal:
      yields: {600: [20, 31, 12, 3], 800: [4, 11, 17, 7], 1000: [1, 2, 6, 9]}
      uncertainties: {lumi: 1.7%, jet_scale: 4%, b_tagging: 6%}
    backgrounds:
      top:
        yields: [105, 48, 19, 8]
        mc_errors: [3, 2, 1.2, 0.8]
        uncertainties:
          top_norm: free
          jet_scale: {up: [108, 51, 21, 9.2], down: [102, 45, 17.3, 7]}
          top_shower: [3%, 6%, 10%, 18%]
      w_jets: {yields: [41, 22, 11, 6], uncertainties: {w_rate: 15%, jet_scale: 5%}}
      diboson: {yields: [9, 6, 3.5, 2.2], uncertainties: {lumi: 1.7%, diboson_rate: 10%}}
methods:
  cls: {}
  diagnostics: {at: [{mass: 800}]}      # by default, the middle point
figures:
  labels:
    mass: "$m_X$ [GeV]"
    top: "$t\\bar{t}$"                  # processes, channels and parameters can have labels too
    w_jets: "$W$ + jets"
    diboson: Diboson
    top_control: Top control
    signal_region: Signal
