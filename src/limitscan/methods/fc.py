"""Feldman-Cousins intervals (physics/9711021). With nuisance parameters, outcomes are ranked by the profile ratio."""

from dataclasses import replace
from math import inf, sqrt
from typing import Any, cast

import numpy as np

from limitscan import dispatch
from limitscan.calculators.choice import as_one_count
from limitscan.calculators.sampling import constrained
from limitscan.config.methods import FcSettings
from limitscan.methods import count_limits
from limitscan.methods.ends import Ends
from limitscan.methods.limits import Inverted, as_limit, invert
from limitscan.model.spec import Model
from limitscan.results import Limit
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank

ORDERING = Ordering("two_sided", modified=False)


def _lengthened(analysis: Analysis, inverted: Inverted, settings: FcSettings) -> Ends:
    """Keep one count's upper ends from falling below the paper's lengthened ones: no uncertainty may undo those.

    Nor may `mu_max`, where it lies far enough above an end to play no part in it.
    """
    likelihood, ends = analysis.likelihood, inverted.ends
    count, slots = as_one_count(likelihood), likelihood.nuisances
    # With a control region or a free factor, the nominal background is not what is known of it.
    is_alone = np.count_nonzero((likelihood.background != 0) | (likelihood.signal != 0)) == 1
    is_known = is_alone and constrained(likelihood)[slots].all() if len(slots) else settings.mu_max is not None
    if not (count and is_known):
        return ends
    least = count_limits.invert(count, ORDERING, settings)

    def longer(end: float, lengthened: float) -> float:
        # In events: the bound ranks outcomes differently only above itself, and those must be unlikely at this end.
        room = ((settings.mu_max or inf) - lengthened) * count.signal
        return max(end, lengthened) if room > 2.5 * sqrt(count.background + lengthened * count.signal) else end

    return replace(
        ends,
        upper=None if ends.upper is None else longer(ends.upper, least.upper or 0.0),
        expected=tuple(map(longer, ends.expected, least.expected)),
        sensitivity=longer(ends.sensitivity or 0.0, least.sensitivity or 0.0),
        least_powerful=longer(ends.least_powerful, least.least_powerful),
    )


def compute(model: Model, settings: FcSettings, bank: ToyBank) -> Limit:
    analysis = Analysis(model, settings.expected)
    inverted = invert(analysis, ORDERING, settings, bank)
    inverted = inverted._replace(ends=_lengthened(analysis, inverted, settings))
    return as_limit(analysis, inverted, settings, is_interval=True)


def fc_interval(model: Model, **settings: Any) -> Limit:
    """Return the Feldman-Cousins interval on mu and its sensitivity. The keywords are those of the `fc` method."""
    return cast(Limit, dispatch.compute_with_keywords("fc", model, settings))
