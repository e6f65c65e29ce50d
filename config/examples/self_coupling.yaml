# The Higgs boson's self-coupling, from samples simulated at three values of it. All numbers are made up.
parameters:
  kl: {from: -12, to: 18, value: 1}
channels:
  pairs:
    observed: [141, 52, 17]
    signals:
      kl_0: [3.1, 3.6, 2.1]
      kl_1: [0.7, 1.7, 1.4]
      kl_5: [11.1, 3.1, 0.6]
    backgrounds:
      continuum: {yields: [120, 47, 14], uncertainties: {continuum_rate: 5%}}
    basis:                                # the yield is quadratic in kl, so three samples give any other value
      samples: {kl_0: {kl: 0}, kl_1: {kl: 1}, kl_5: {kl: 5}}
methods:
  confidence_region: {over: kl, freeze: [mu], calculator: asymptotic}
figures:
  labels: {kl: "$\\kappa_\\lambda$"}
