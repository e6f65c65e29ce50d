"""Drawing data and nuisance parameters, and the probability of what was drawn."""

import numpy as np
from scipy.special import gammainc, gammaln, kl_div, ndtr, xlogy

from limitscan.likelihood import arrays
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array, Mask

_LEAST_MEAN = 1e-30  # keeps log probabilities finite
_MOST_TILTED = 5.0  # the logarithm of the most that a mean is raised
_MOST_REDRAWS = 50


def _split_normal(rng: np.random.Generator, above: Array, below: Array, count: int) -> Array:
    """Draw from Gaussians about 0 whose two halves may have different widths."""
    normal = rng.standard_normal((count, len(above)))
    if np.array_equal(above, below):
        return normal * above
    return np.abs(normal) * np.where(rng.random(normal.shape) < above / (above + below), above, -below)


class Sampling:
    """The distribution of a likelihood's data about their means, which `Likelihood.asimov` gives.

    With `auxiliary`, the measurements that constrain nuisance parameters are drawn too. Otherwise they stay.
    """

    def __init__(self, likelihood: Likelihood, *, auxiliary: bool) -> None:
        self._likelihood, self.auxiliary = likelihood, auxiliary
        parameters, rows = likelihood.parameters, likelihood.rows
        constraint = parameters.constraint * auxiliary
        self._counts = np.flatnonzero(np.concatenate([rows.sigma == 0, constraint == arrays.POISSON]))
        self._measures = np.flatnonzero(np.concatenate([rows.sigma > 0, constraint == arrays.GAUSSIAN]))
        # A measurement above its parameter is a parameter below its measurement.
        self._above = np.concatenate([rows.sigma, parameters.width_below])[self._measures]
        self._below = np.concatenate([rows.sigma, parameters.width])[self._measures]

    def deviations(self, means: Array, *, within_counts: bool = False) -> Array:
        """Return the standard deviation of each entry of the data that is drawn. It may be cut to a count's mean."""
        deviations, counts = np.zeros(len(means)), np.maximum(means[self._counts], 0)
        deviations[self._counts] = np.minimum(np.sqrt(counts), counts if within_counts else np.inf)
        deviations[self._measures] = (self._above + self._below) / 2
        return deviations

    def toys(self, rng: np.random.Generator, x: Array, count: int) -> Array:
        """Return data sets at the parameters `x`. Without `auxiliary`, each draws the constrained ones anew."""
        likelihood = self._likelihood
        if not self.auxiliary:
            x = np.where(constrained(likelihood), draw_parameters(likelihood, rng, count), x)
        return self.draw(rng, likelihood.asimov(x), count)

    def draw(self, rng: np.random.Generator, means: Array, count: int) -> Array:
        """Return `count` data sets, about one vector of means or about one each."""
        data = np.tile(self._likelihood.observed, (count, 1))
        data[:, self._counts] = rng.poisson(means[..., self._counts], (count, len(self._counts)))
        data[:, self._measures] = means[..., self._measures] + _split_normal(rng, self._above, self._below, count)
        return data

    def tilted(self, means: Array, null: Array, tested: Array, tilt: float) -> Array:
        """Return the means of the distribution about `means`, times [P(data | null) / P(data | tested)] ** tilt."""
        moved = means + tilt * (null - tested)
        ratio = np.maximum(null[self._counts], _LEAST_MEAN) / np.maximum(tested[self._counts], _LEAST_MEAN)
        moved[..., self._counts] = means[..., self._counts] * np.exp(np.minimum(tilt * np.log(ratio), _MOST_TILTED))
        return moved

    def log_probability(self, data: Array, means: Array) -> Array:
        """Return log P(data | means) - log P(data | data)."""
        counts = kl_div(data[:, self._counts], np.maximum(means[..., self._counts], _LEAST_MEAN)).sum(axis=1)
        pulls = data[:, self._measures] - means[..., self._measures]
        pulls /= (
            self._above if np.array_equal(self._above, self._below) else np.where(pulls > 0, self._above, self._below)
        )
        return -counts - np.einsum("ij,ij->i", pulls, pulls) / 2

    def log_ratios(self, data: Array, means: Array, other: Array) -> Array:
        """Return log P(data | means) - log P(data | other), by data set and row of `means`, as one matrix product."""
        if not np.array_equal(self._above, self._below):
            return np.array([self.log_probability(data, one) - self.log_probability(data, other) for one in means]).T
        counts, base = (np.maximum(one[..., self._counts], _LEAST_MEAN) for one in (means, other))
        seen, shifts = ((one[:, self._measures] - other[self._measures]) / self._above for one in (data, means))
        slopes, offsets = np.hstack([np.log(counts / base), shifts]), (counts - base).sum(1) + (shifts**2).sum(1) / 2
        return (
            np.column_stack([data[:, self._counts], seen, np.ones(len(data))]) @ np.column_stack([slopes, -offsets]).T
        )

    def distances(self, means: Array, others: Array) -> Array:
        """Return how many standard deviations each row of `means` lies from the same row of `others`."""
        return np.sqrt(2 * np.abs(self.log_probability(means, others)))


def constrained(likelihood: Likelihood) -> Mask:
    """Return which parameters have a constraint."""
    return likelihood.parameters.constraint != arrays.UNCONSTRAINED


def _log_density(likelihood: Likelihood, x: Array, measured: Array) -> Array:
    """Return the log density with which `draw_parameters` draws `x`, up to a constant."""
    p = likelihood.parameters
    gaussian, poisson = ((p.constraint == kind) & (p.low < p.high) for kind in (arrays.GAUSSIAN, arrays.POISSON))
    centre, above, below = measured[gaussian], p.width[gaussian], p.width_below[gaussian]
    area = above * (ndtr((p.high[gaussian] - centre) / above) - 0.5)
    area += below * (0.5 - ndtr((p.low[gaussian] - centre) / below))
    pulls = (x[:, gaussian] - centre) / np.where(x[:, gaussian] > centre, above, below)
    events, rate = measured[poisson], p.width[poisson]
    inside = gammainc(events + 1, rate * p.high[poisson]) - gammainc(events + 1, rate * np.maximum(p.low[poisson], 0))
    gamma = -kl_div(events, rate * x[:, poisson]) + xlogy(events, events) - events - gammaln(events + 1)
    return (gamma - np.log(inside)).sum(axis=1) - (pulls**2 / 2 + np.log(area)).sum(axis=1)


def draw_pulled(likelihood: Likelihood, rng: np.random.Generator, count: int, fitted: Array) -> tuple[Array, Array]:
    """Draw parameters, half of them about `fitted`. Return them with the log weights that undo that pull."""
    centres = [data[likelihood.n_rows :] for data in (likelihood.observed, likelihood.asimov(fitted))]
    plain, pulled = (draw_parameters(likelihood, rng, count, centre) for centre in centres)
    x = np.where(rng.random((count, 1)) < 0.5, plain, pulled)
    log_plain, log_pulled = (_log_density(likelihood, x, centre) for centre in centres)
    return x, np.log(2) + log_plain - np.logaddexp(log_plain, log_pulled)


def draw_parameters(
    likelihood: Likelihood, rng: np.random.Generator, count: int, measured: Array | None = None
) -> Array:
    """Return parameter vectors drawn from the constraints, within their bounds. Free parameters are nominal."""
    parameters = likelihood.parameters
    measured = likelihood.observed[likelihood.n_rows :] if measured is None else measured
    gaussian, poisson, uniform = (parameters.constraint == k for k in (arrays.GAUSSIAN, arrays.POISSON, arrays.UNIFORM))

    def draw() -> Array:
        x = np.tile(parameters.init, (count, 1))
        shifts = _split_normal(rng, parameters.width[gaussian], parameters.width_below[gaussian], count)
        x[:, gaussian] = measured[gaussian] + shifts
        x[:, poisson] = rng.gamma(measured[poisson] + 1, 1 / parameters.width[poisson], (count, poisson.sum()))
        x[:, uniform] = rng.uniform(parameters.low[uniform], parameters.high[uniform], (count, uniform.sum()))
        return x

    x = draw()
    for _ in range(_MOST_REDRAWS):
        outside = (x < parameters.low) | (x > parameters.high)
        if not outside.any():
            break
        x = np.where(outside, draw(), x)
    return np.clip(x, parameters.low, parameters.high)
