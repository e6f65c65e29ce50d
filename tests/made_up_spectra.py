"""Small configs of one channel, and what their models expect."""

import numpy as np

import limitscan
from limitscan.likelihood.likelihood import Likelihood


def model_of(channel, mass=125, **rest):
    return limitscan.load({"points": {"mass": [mass]}, "channels": {"c": channel}, **rest}).model()


def expected_yields(model, mu=0.0, **parameters):
    """Return each row's expectation, with the parameters that are not named at their nominal values."""
    likelihood = Likelihood(model)
    x = likelihood.nominal(mu)
    for name, value in parameters.items():
        x[likelihood.names.index(name)] = value
    return likelihood.expected(x)


def limits(model, **settings):
    """Return the observed asymptotic CLs limit, if there is one, and the five expected ones."""
    limit = limitscan.cls_limit(model, **{"calculator": "asymptotic", **settings})
    return np.array([*([] if limit.observed is None else [limit.observed]), *limit.expected])


def falling_events(count, seed=1):
    """Return events from 100 to 160 that fall exponentially."""
    return np.sort(100 - 30 * np.log1p(-np.random.default_rng(seed).random(count) * (1 - np.exp(-2))))
