# A bump hunt: local and global p-values, and the best-fit signal. All numbers are made up.
points:
  mass: {from: 110, to: 150, step: 0.5}
channels:
  photons:
    edges: {from: 100, to: 160, step: 1}
    observed: [950, 871, 866, 852, 835, 764, 719, 739, 706, 686, 655, 649, 680, 595, 594, 576, 575, 523, 521, 547,
               517, 524, 497, 457, 462, 501, 459, 429, 460, 386, 399, 351, 321, 347, 306, 320, 309, 312, 266, 260,
               282, 283, 267, 291, 227, 254, 250, 226, 210, 209, 236, 222, 201, 190, 206, 195, 180, 173, 184, 169]
    signal: {shape: gaussian, width: 1.6, yields: 200}
    backgrounds:
      continuum: {shape: exponential}
methods:
  discovery: {}
  cls: {}
