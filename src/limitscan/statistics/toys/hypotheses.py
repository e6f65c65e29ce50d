"""What each mu predicts for toys, and at which values of mu a toy's weight must be known to follow that."""

from itertools import pairwise

import numpy as np

from limitscan.fitting.profile import hermite_weights
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.ensemble import Design
from limitscan.statistics.calculators.profile_fits import nudged, with_slopes
from limitscan.statistics.toys.importance_sampling import halfway
from limitscan.statistics.toys.sampling import Sampling, constrained

_PROBES = 32
_MISS = 0.02  # of a log weight: it moves a limit by about a quarter of that
_NARROWEST = 0.01  # of the step between two test points
_MOST_ADDED = 60


class Hypotheses:
    """The nuisance parameters are those of the fit at each mu. Hybrid toys draw the constrained ones."""

    def __init__(self, analysis: Analysis, design: Design, *, is_hybrid: bool) -> None:
        self._likelihood, self._points = analysis.toy_minimiser.likelihood, design.test_points
        self._profile = analysis.data if design.on_data else analysis.expected
        self.sampling = Sampling(self._likelihood, auxiliary=not is_hybrid)
        self._typical = self._likelihood.nominal() if is_hybrid else None
        self.parameters: dict[float, Array] = {}
        for mu in sorted({0.0, *design.test_points, *design.generation_points}, key=abs):
            self._fit(mu)
        self.weight_points = self._weight_points()

    def means(self, mu: float, drawn: Array | None = None) -> Array:
        """Return the means of the data under mu, with any `drawn` values for the constrained parameters."""
        likelihood, x, first = self._likelihood, self.parameters[mu], self._points[0]
        drawn = self._typical if drawn is None else drawn
        means = likelihood.asimov(x if drawn is None else np.where(constrained(likelihood), drawn, x))
        if mu >= 0:
            return means
        # See `importance_sampling`. Every toy is tilted alike, whatever signal efficiency was drawn for it.
        return self.sampling.tilted(means, self.means(0.0), self.means(first), -mu / first)

    def log_probabilities(self, data: Array, points: Array, drawn: Array | None = None) -> Array:
        """Return, for each data set, its log probabilities at the `points` and then their slopes in mu."""
        every = [self.sampling.log_probability(data, self.means(mu, drawn)) for mu in (*points, *nudged(points))]
        return with_slopes(points, np.transpose(every))

    def _fit(self, mu: float) -> None:
        fit = self._profile.checked(max(mu, 0.0))
        self.parameters[mu] = fit.x
        if mu > 0:
            self.parameters[nudged(mu)] = fit.x + (nudged(mu) - mu) * fit.tangent

    def _miss(self, low: float, high: float) -> float:
        """Return how far a cubic between two values of mu misses the log probabilities of toys halfway."""
        middle, ends = halfway(low, high), np.array([low, high])
        self._fit(middle)
        toys = self.sampling.draw(np.random.default_rng(0), self.means(middle), _PROBES)
        cubic = self.log_probabilities(toys, ends) @ hermite_weights(ends, np.array([middle]))[0]
        return float(np.sqrt(np.mean((cubic - self.sampling.log_probability(toys, self.means(middle))) ** 2)))

    def _weight_points(self) -> tuple[float, ...]:
        """Return the test points, and more where the fit bends or jumps, as it does with a one-sided systematic."""
        added: list[float] = []
        steps = [(low, high, _NARROWEST * (high - low)) for low, high in pairwise(self._points)]
        while steps and len(added) < _MOST_ADDED:
            low, high, narrowest = steps.pop(0)
            if high - low > narrowest and self._miss(low, high) > _MISS:
                added.append(halfway(low, high))
                steps += [(low, added[-1], narrowest), (added[-1], high, narrowest)]
        return tuple(sorted((*self._points, *added)))
