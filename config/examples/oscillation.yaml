# Neutrino appearance in five bins of energy, as a Feldman-Cousins region. All numbers are made up.
points:
  dm2: {from: 1, to: 1000, count: 60, log: true}
parameters:
  mu: {to: 1}                             # μ is sin²2θ
channels:
  beam:
    observed: [138, 131, 108, 114, 97]
    signals:                              # 10,000 events a bin, times sin²(1.27 Δm² L / E)
      appearance: {python: oscillation.py, function: appearance, depends: []}
    backgrounds:
      misidentified: [100, 100, 100, 100, 100]
methods:
  confidence_region: {over: [mu, dm2], cl: [90%, 99%], precision: 0.02}
figures:
  labels: {mu: "$\\sin^2 2\\theta$", dm2: "$\\Delta m^2$ [eV$^2$]"}
