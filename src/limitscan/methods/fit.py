"""The best fit of a model to its data."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite, nan

from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.fitting.covariance import Covariance
from limitscan.model.spec import MU, Model
from limitscan.model.transforms.parameters import MU_NAME, changed, look_up
from limitscan.statistics.asimov import Analysis


@dataclass(frozen=True)
class BestFit:
    """The fitted `values` of the parameters and their `errors`, by name. `nll` is −ln L up to a constant of the model.

    An error is 0 if its parameter is fixed, NaN if it ends at a bound or belongs to a function that is not chosen, and
    infinite if nothing measures it.
    """

    values: dict[str, float]
    errors: dict[str, float]
    nll: float


def fit(model: Model, *, fixed: Mapping[str, float] | None = None) -> BestFit:
    """Return the maximum-likelihood fit: the lowest minimum of −ln L within the parameters' ranges.

    `fixed` holds parameters at given values, by name. The signal strength is `mu`. Errors come from the Hessian.

    >>> round(limitscan.fit(limitscan.counting(observed=130, background=100)).values["mu"], 1)
    30.0
    """
    if model.is_blind:
        raise InputError("a fit needs data, but they are blinded. Fit the channels that are not.")
    analysis = Analysis(replace(model, poi=MU))
    likelihood, profile = analysis.likelihood, analysis.data
    slots = {MU_NAME if name == MU else name: slot for slot, name in enumerate(likelihood.names) if name}
    low, high = likelihood.parameters.low.copy(), likelihood.parameters.high.copy()
    for name, value in (fixed or {}).items():
        if name not in slots:
            look_up(model, name)  # a parameter that nothing uses may be fixed, but an unknown one may not
        elif not isfinite(value):
            raise InputError(f"fixed: {name} must be a finite number, not {value}.")
        else:
            if name in model.parameters:
                changed(model, name, value=value, fixed=True)  # which refuses a choice that there is not
            low[slots[name]] = high[slots[name]] = value
    bounds = {slot: (low[slot], high[slot]) for name, slot in slots.items() if name in (fixed or ())}
    starts = (profile.best.x, likelihood.nominal(likelihood.reference_mu))
    best = min((profile.minimise(start, bounds) for start in starts), key=lambda found: found.nll)
    if not fixed and best.mu < 0:
        best = profile.without_negative_counts(best)
    varied = (low < best.x) & (best.x < high)
    varied[likelihood.idle(best.x)] = False
    errors = Covariance.of_fit(likelihood, profile.data, best.x, varied).errors
    errors[~varied & (low < high)] = nan
    values = {name: best.x.item(slot) for name, slot in slots.items()} | {MU_NAME: best.mu}
    return BestFit(values, {name: errors.item(slot) for name, slot in slots.items()}, best.nll)
