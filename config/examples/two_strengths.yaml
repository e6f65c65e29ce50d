# Two production modes, each with a signal strength of its own. All numbers are made up.
parameters:
  r_ggH: {from: -3, to: 5, value: 1}
  r_VBF: {from: -5, to: 7, value: 1}
channels:
  photons:
    observed: [1310, 405, 131]            # no jet, one jet, two forward jets
    signals:
      ggH: {yields: [110, 42, 11], uncertainties: {ggH_scale: 8%, lumi: 2%}}
      VBF: {yields: [4, 9, 19], uncertainties: {lumi: 2%}}
    backgrounds:
      continuum: {yields: [1215, 350, 92], uncertainties: {continuum_rate: 1.5%}}
    factors: {ggH: r_ggH, VBF: r_VBF}
methods:
  confidence_region: {over: [r_ggH, r_VBF]}
figures:
  labels: {r_ggH: "$\\mu_{ggH}$", r_VBF: "$\\mu_{VBF}$", Reference: Standard Model}
