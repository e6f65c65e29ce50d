"""The plain limit of the profile likelihood: where -2 ln L has risen by a fixed amount above its least for mu >= 0."""

from functools import partial
from math import hypot, inf
from statistics import NormalDist
from typing import Any, cast

import numpy as np

from limitscan.config.methods import ProfileLikelihoodSettings
from limitscan.dispatch import Patterns, Share, compute_with_keywords
from limitscan.errors import FitError, InputError
from limitscan.fitting.objective import Fit
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Model
from limitscan.model.transforms.parameters import parameter_of_interest
from limitscan.results import NO_SIGNAL, Limit
from limitscan.statistics.asimov import Analysis, separation
from limitscan.statistics.intervals.likelihood_interval import likelihood_end
from limitscan.statistics.intervals.limit import what_it_rests_on
from limitscan.statistics.intervals.root_finder import RootFinder
from limitscan.statistics.toys.bank import ToyBank

_BANDS = (-2, -1, 0, 1, 2)
_ROUNDING = 1e-9  # of a table's range


def _check_within_tables(likelihood: Likelihood, fit: Fit, what: str) -> None:
    """Raise a `FitError` if a fit needs ln L beyond the end of its table."""
    predictions = np.split(likelihood.expected(fit.x), likelihood.rows.channel_row_start[1:-1])
    for channel, own in zip(likelihood.model.channels, predictions, strict=True):
        for row, ((low, high), value) in enumerate(zip(channel.tabulated, own.tolist(), strict=False), 1):
            if not -_ROUNDING <= (value - low) / (high - low) <= 1 + _ROUNDING:
                raise FitError(
                    f"channel {channel.name}, bin {row}: the table of ln L goes from {low:g} to {high:g}, but {what} "
                    f"needs it at about {value:.3g}. Extend the table, or check the prediction's unit"
                )


def _observed(analysis: Analysis, sigmas: float, *, is_interval: bool) -> dict[str, Any]:
    likelihood, profile, revision = analysis.likelihood, analysis.data, -1
    while revision != profile.revision:  # a fit on the way may find a lower minimum
        revision, best = profile.revision, profile.best
        ends = {"observed": likelihood_end(profile, best, 1, sigmas)}
        ends |= {"observed_lower": likelihood_end(profile, best, -1, sigmas, low=0.0)} if is_interval else {}
        for end in filter(np.isfinite, ends.values()):
            profile.checked(end)
    _check_within_tables(likelihood, best, "the best fit")
    for end in ends.values():
        _check_within_tables(likelihood, profile.at(end if end < inf else 1e3 * likelihood.unit), "the limit")
    return {name: float(end) for name, end in ends.items()} | {"mu_hat": best.mu}


def _expected(analysis: Analysis, sigmas: float) -> tuple[float, ...]:
    """Return the ends for estimates N sigma above 0: mu / sigma = N + z, or N + sqrt(N² + z²) for a negative N."""
    finder = RootFinder(partial(separation, analysis.expected), analysis.expected)
    targets = (n + hypot(min(n, 0), sigmas) for n in _BANDS)
    return tuple(finder.crossing(target, analysis.likelihood.unit * target) for target in targets)


def compute(model: Model, settings: ProfileLikelihoodSettings, bank: ToyBank) -> Limit:
    analysis, is_interval = Analysis(model, settings.expected), settings.side == "central"
    has_tables = any(channel.tabulated for channel in model.channels)
    limit = partial(
        Limit, cl=settings.cl, calculator="asymptotic", expected_from="none" if has_tables else analysis.expected_from
    )
    if not analysis.likelihood.has_signal:
        observed, expected = None if analysis.is_blind else inf, None if has_tables else (inf,) * len(_BANDS)
        return limit(observed=observed, expected=expected, status="no_sensitivity", message=NO_SIGNAL)
    if analysis.turns:
        raise InputError("a yield rises and falls with μ, so one rise of -2 ln L is no limit. Use cls or fc.")
    sigmas = NormalDist().inv_cdf((1 + settings.cl) / 2 if is_interval else settings.cl)
    cells = {} if analysis.is_blind else _observed(analysis, sigmas, is_interval=is_interval)
    cells |= {} if has_tables else {"expected": _expected(analysis, sigmas)}
    end = cells["observed"] if "observed" in cells else cells["expected"][2]
    if end >= parameter_of_interest(model).high:
        return limit(**cells, status="no_sensitivity", message="-2 ln L does not rise that far within the range of μ")
    return limit(**cells, message="; ".join(what_it_rests_on(analysis, end)))


def profile_likelihood_limit(
    model: Model,
    *,
    cl: Share = 0.95,
    side: str = "upper",
    expected: str = "postfit",
    poi: str = "mu",
    freeze: Patterns = (),
) -> Limit:
    """Return the μ at which −2 ln L, profiled over the nuisance parameters, has risen by a χ² quantile.

    The rise is 2.71 by default, from the least value for μ ≥ 0. That relies on Wilks' theorem, and so on many events.
    """
    return cast(Limit, compute_with_keywords("profile_likelihood", **locals()))
