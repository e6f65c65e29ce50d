# A plane of two masses. Two regions share events, so each point uses the one with the better expected limit.
# All numbers are made up.
points:
  m1: {from: 400, to: 1000, step: 100}
  m2: {from: 0, to: 300, step: 75}
derived:
  dm: m1 - m2
channels:
  compressed:
    observed: 212
    signal: {formula: 9000 * exp(-m1 / 140) * exp(-dm / 300)}
    backgrounds:
      total: {yields: 205, uncertainties: {compressed_rate: 6%}}
  boosted:
    observed: 98
    signal: {formula: 9000 * exp(-m1 / 140) * (dm / 800)^2}
    backgrounds:
      total: {yields: 104, uncertainties: {boosted_rate: 8%}}
combinations:
  best: {best_expected: [compressed, boosted]}
methods:
  cls: {}
figures:
  labels: {m1: '$m_1$ [GeV]', m2: '$m_2$ [GeV]'}
