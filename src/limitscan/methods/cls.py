"""CLs upper limits: a strength is excluded where CLs+b / CLb < 1 - cl (Read, J. Phys. G 28, 2693)."""

from dataclasses import replace
from typing import Any, cast

from limitscan import dispatch
from limitscan.config.methods import ClsSettings
from limitscan.errors import FitError, InputError
from limitscan.methods.hypotest import cls_at, rough_cls_at
from limitscan.methods.limits import as_limit, invert
from limitscan.model.spec import Model
from limitscan.results import Limit
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.test_statistics import Ordering, for_cls
from limitscan.statistics.toys.bank import ToyBank


def _test_only(analysis: Analysis, settings: ClsSettings, bank: ToyBank) -> Limit:
    test = cls_at(analysis, 1.0, settings, bank)
    return Limit(
        cl=settings.cl,
        calculator=test.calculator,
        nuisances=test.nuisances,
        expected_from=analysis.expected_from,
        cls_observed=test.cls,
        cls_expected=test.expected[2],
        mu_hat=analysis.mu_hat(),
        toys_fitted=test.toys_fitted,
        toys_failed=test.toys_failed,
        message=test.message,
        details=test.details,
    )


def compute(model: Model, settings: ClsSettings, bank: ToyBank) -> Limit:
    analysis = Analysis(model, settings.expected)
    ordering = Ordering(for_cls(settings.statistic, analysis.likelihood.mu_power), modified=True)
    if not settings.limit:
        return _test_only(analysis, settings, bank)
    inverted = invert(analysis, ordering, settings, bank)
    limit = as_limit(analysis, inverted, settings, is_interval=False)
    if inverted.ends.p_at_one is not None:
        return replace(limit, cls_observed=inverted.ends.p_at_one[0], cls_expected=inverted.ends.p_at_one[1])
    try:
        test = rough_cls_at(analysis, 1.0, settings, limit, bank)
    except (FitError, InputError):  # mu = 1 can be absurdly far from the limit, which stands without it
        return limit
    return replace(limit, cls_observed=test.cls, cls_expected=test.expected[2])


def cls_limit(model: Model, **settings: Any) -> Limit:
    """Return the observed and the five expected CLs limits on mu. The keywords are those of the `cls` method."""
    return cast(Limit, dispatch.compute_with_keywords("cls", model, settings))
