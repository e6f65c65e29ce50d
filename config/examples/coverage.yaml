# Do the asymptotic formulae hold with this few events? All numbers are made up.
channels:
  signal_region:
    observed: 0
    signal: {yields: 1, uncertainties: {efficiency: 10%}}
    backgrounds:
      fakes: {yields: 0.3, uncertainties: {fake_rate: 40%}}
methods:
  coverage: {of: cls, toys: 2000}
