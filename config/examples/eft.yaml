# An EFT coefficient c, from samples of the terms that are linear and quadratic in it. All numbers are made up.
parameters:
  c: {from: -4, to: 4, value: 0}          # the Standard Model has c = 0
channels:
  tails:
    observed: [655, 188, 69]
    signals:
      linear: [38, 21, 14]
      quadratic: [20, 13, 10]
    backgrounds:
      standard_model: {yields: [620, 170, 55], uncertainties: {scale: 3%}}
    factors: {linear: c, quadratic: c^2}
methods:
  confidence_region: {over: c}            # with two minima, this takes toys
figures:
  labels: {c: "$c / \\Lambda^2$ [TeV$^{-2}$]"}
