# Signal templates were simulated at three masses, and are morphed to those between. All numbers are made up.
points:
  mass: {from: 400, to: 700, step: 10}
channels:
  leptons:
    observed: [864, 839, 691, 627, 560, 462, 411, 387, 337, 322, 271, 241, 252, 211, 191, 136, 146, 99, 106, 92, 82,
               72, 67, 71, 41]
    signal:
      interpolate: true
      yields:
        400: [0, 0.5, 8.6, 54.4, 136.5, 136.5, 54.4, 8.6, 0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
        550: [0, 0, 0, 0, 0, 0, 0, 0.1, 0.7, 4.4, 15.5, 33.1, 42.6, 33.1, 15.5, 4.4, 0.7, 0.1, 0, 0, 0, 0, 0, 0, 0]
        700: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.1, 0.5, 1.9, 5, 9.4, 13, 13, 9.4, 5, 1.9, 0.5]
      uncertainties:
        efficiency: {400: 4%, 700: 7%}
    backgrounds:
      total:
        yields: [900, 800.1, 711.3, 632.4, 562.2, 499.8, 444.3, 395, 351.2, 312.2, 277.5, 246.7, 219.3, 195, 173.4,
                 154.1, 137, 121.8, 108.3, 96.3, 85.6, 76.1, 67.6, 60.1, 53.5]
        uncertainties: {rate: 5%}
methods:
  cls: {}
