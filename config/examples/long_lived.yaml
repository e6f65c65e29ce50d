# With a weak coupling few particles are made, and with a strong one they decay before the detector. So the coupling
# is an axis, each point is tested at μ = 1, and each mass has two edges. All numbers are made up.
points:
  mass: [10, 20, 40, 80]
  g: {from: 0.01, to: 5, count: 80, log: true}
channels:
  displaced:
    observed: 0
    signal: {formula: 4000 / mass * g^2 * exp(-g^2)}
    backgrounds: {total: 0.2}
methods:
  cls: {limit: false}
figures:
  views: [{x: mass, y: g, log: [mass, g]}]
