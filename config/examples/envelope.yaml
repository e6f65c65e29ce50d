# The background is whichever of three functions fits best: discrete profiling. All numbers are made up.
points:
  mass: {from: 115, to: 140, step: 2.5}
channels:
  photons:
    edges: {from: 100, to: 180, step: 2}
    observed: [905, 833, 729, 742, 723, 671, 680, 602, 592, 555, 559, 545, 524, 515, 446, 408, 369, 388, 329, 332,
               304, 321, 290, 249, 257, 246, 242, 239, 226, 195, 178, 195, 194, 168, 160, 162, 163, 152, 134, 131]
    signal: {shape: gaussian, yields: 100, width: 1.7}
    backgrounds:
      continuum:
        envelope: [{shape: exponential}, {shape: power_law, order: 2}, {shape: bernstein, order: 3}]
methods:
  cls: {}
  diagnostics: {at: [{mass: 125}], parts: [yields, envelope]}
  bias: {generate: {choice: 1}, at: [{mass: 125}], toys: 200}      # data that follow the power law
figures:
  labels: {mass: "$m_X$ [GeV]", observable: "$m_{\\gamma\\gamma}$ [GeV]", continuum_choice@photons: Continuum}
