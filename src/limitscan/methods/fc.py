"""Feldman-Cousins intervals (physics/9711021). With nuisance parameters, outcomes are ranked by the profile ratio."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from limitscan import methods
from limitscan.calculators.analysis import Analysis
from limitscan.calculators.bank import ToyBank
from limitscan.calculators.choice import as_one_count
from limitscan.calculators.sampling import constrained
from limitscan.calculators.statistics import Ordering
from limitscan.config.methods import FcSettings
from limitscan.methods import count_limits
from limitscan.methods.ends import Ends
from limitscan.methods.limits import as_limit, invert
from limitscan.methods.results import Limit
from limitscan.model.spec import Model

ORDERING = Ordering("two_sided", modified=False)


def _lengthened(analysis: Analysis, ends: Ends, settings: FcSettings) -> Ends:
    """Keep one count's upper ends from falling below the paper's lengthened ones: no uncertainty may undo those."""
    likelihood = analysis.likelihood
    count, slots = as_one_count(likelihood), likelihood.nuisances
    # With a control region or a free factor, the nominal background is not what is known of it.
    is_alone = np.count_nonzero((likelihood.background != 0) | (likelihood.signal != 0)) == 1
    if not (count and is_alone and len(slots) and constrained(likelihood)[slots].all()):
        return ends
    least = count_limits.invert(count, ORDERING, settings)
    return replace(
        ends,
        upper=None if ends.upper is None else max(ends.upper, least.upper or 0.0),
        expected=tuple(map(max, ends.expected, least.expected)),
        sensitivity=max(ends.sensitivity or 0.0, least.sensitivity or 0.0),
    )


def compute(model: Model, settings: FcSettings, bank: ToyBank) -> Limit:
    analysis = Analysis(model, settings.expected)
    inverted = invert(analysis, ORDERING, settings, bank)
    return as_limit(
        analysis, inverted._replace(ends=_lengthened(analysis, inverted.ends, settings)), ORDERING, settings.cl
    )


def fc_interval(model: Model, **settings: Any) -> Limit:
    """Return the Feldman-Cousins interval on mu and its sensitivity. The keywords are those of the `fc` method."""
    return cast(Limit, methods.compute("fc", model, FcSettings.from_keywords(settings)))
