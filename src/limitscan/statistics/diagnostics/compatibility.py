"""Whether the channels agree on mu: each gets a signal strength of its own, in one fit of them all.

With a common mu, -2 ln L is higher by q, which follows chi-squared with one degree of freedom fewer than channels.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import inf, nan

import numpy as np
from msgspec.structs import replace
from scipy.special import chdtrc

from limitscan.errors import FitError
from limitscan.fitting.profile import Profile
from limitscan.model.dependence import degrees_of_names
from limitscan.model.formula import Expression, as_formula
from limitscan.model.spec import Formula, Model, Parameter, Sample
from limitscan.model.transforms.signals import channel_groups
from limitscan.results import Columns
from limitscan.statistics.diagnostics.fits import Estimate, Fits
from limitscan.statistics.diagnostics.refits import refitting
from limitscan.statistics.diagnostics.table import rows

_WEAKEST = 1e-2  # of the best channel's information on mu: an uncertainty ten times as large
_MOST_STRENGTHS = 40
_MOST_TAKEN = 0.8  # of a bin's events


def compatibility(fits: Fits, groups: Mapping[str, Sequence[str]]) -> dict[str, Columns]:
    members, common = channel_groups(fits.likelihood.model, groups), fits.best or fits.asimov
    if common is None or not fits.likelihood.is_linear:
        return {}
    strengths = _strengths(common, members, named=list(groups))
    if len(strengths) < 2:
        return {}
    model = _with_strengths(fits.likelihood.model, common.mu, strengths, members)
    found, start = [], _values(common)
    with suppress(FitError):
        for group in strengths:
            found.append(_estimate(replace(model, poi=_name(group)), common, start))
            start = _values(found[-1])
    if len(found) < len(strengths):
        return {}
    q = max(2 * (common.fit.nll - min(one.fit.nll for one in found)), 0.0) if common is fits.best else nan
    freedom = len(found) - 1 - max(found[0].covariance.n_flat - common.covariance.n_flat, 0)
    low, high = np.transpose([one.interval() for one in found])
    each = {"mu_hat": [one.mu for one in found], "mu_hat_low": low, "mu_hat_high": high}
    test = {"q": q, "degrees_of_freedom": freedom, "p_value": chdtrc(freedom, q) if freedom > 0 else nan}
    at_bound = [not one.mu_varies for one in found]
    return {"compatibility": rows(fit=common.name, channel=list(strengths), **each, at_bound=at_bound, **test)}


def _name(group: str) -> str:
    return f"<mu in {group}>"


def _strengths(common: Estimate, members: dict[str, list[str]], named: list[str]) -> dict[str, Parameter]:
    """Return the signal strength of each group that is `named` or that measures one, unlike most control regions.

    A negative one stops before it takes all the events out of a bin.
    """
    likelihood, channels = common.likelihood, common.likelihood.model.channels
    of_row = np.repeat([channel.name for channel in channels], [channel.n_bins for channel in channels])
    signal, is_counted = likelihood.signal * likelihood.unit, likelihood.rows.sigma == 0
    variance = np.where(is_counted, np.abs(likelihood.background) + np.abs(signal) + 1e-300, likelihood.rows.sigma**2)
    left = np.maximum(likelihood.expected(likelihood.with_mu(common.x, 0.0)) * likelihood.rows.weight, 0.0)
    room = np.divide(left, likelihood.signal, out=np.full(len(left), inf), where=is_counted & (signal > 1e-100))
    own = {group: np.isin(of_row, names) for group, names in members.items()}
    information = {group: float((signal**2 / variance)[rows].sum()) for group, rows in own.items()}
    ranked = sorted(information.values(), reverse=True)[:_MOST_STRENGTHS]
    least = max(_WEAKEST * ranked[0], ranked[-1])

    def strength(group: str) -> Parameter:
        low = min(max(common.low, -_MOST_TAKEN * room[own[group]].min()), common.mu)
        return Parameter(common.mu, low, step=likelihood.unit * information[group] ** -0.5)

    return {group: strength(group) for group, size in information.items() if size >= least or (size and group in named)}


def _with_strengths(model: Model, mu: float, strengths: dict[str, Parameter], members: dict[str, list[str]]) -> Model:
    """Return the model with each group's own strength. The other channels keep the common `mu`, which is fixed."""
    owners = {channel: _name(group) for group in strengths for channel in members[group]}
    formulas, with_mu = dict(model.formulas), degrees_of_names(model)

    def own(expression: Expression, strength: str) -> Expression:
        if isinstance(expression, Formula):
            return replace(expression, arguments=tuple(own(part, strength) for part in expression.arguments))
        if not isinstance(expression, str) or expression not in with_mu:
            return expression
        if expression == model.poi:
            return strength
        formulas[expression + strength] = as_formula(own(model.formulas[expression], strength))
        return expression + strength

    def moved(sample: Sample, strength: str) -> Sample:
        def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(str(own(name, strength)) for name in names)

        shape = sample.shape and replace(sample.shape, names=renamed(sample.shape.names))
        return replace(sample, scales=renamed(sample.scales), shape=shape)

    channels = tuple(
        replace(one, samples=tuple(moved(s, owners[one.name]) for s in one.samples)) if one.name in owners else one
        for one in model.channels
    )
    added = {model.poi: Parameter(mu, fixed=True)} | {_name(group): one for group, one in strengths.items()}
    return replace(model, channels=channels, parameters=model.parameters | added, formulas=formulas)


def _values(estimate: Estimate) -> dict[str, float]:
    slots = [*estimate.likelihood.nuisances.tolist(), estimate.likelihood.mu_index]
    return {estimate.likelihood.names[slot]: estimate.x.item(slot) for slot in slots}


def _estimate(model: Model, common: Estimate, start: dict[str, float]) -> Estimate:
    """Return the fit to the common fit's data, as a measurement of this model's parameter of interest."""
    analysis = refitting(model)
    likelihood, low = analysis.likelihood, model.parameters[model.poi].low
    x = np.array([start.get(name, x) for name, x in zip(likelihood.names, likelihood.parameters.init, strict=True)])
    profile = Profile(analysis.minimiser, likelihood.observed if common.name == "best" else likelihood.asimov(x), x)
    return Estimate(common.name, profile, profile.minimise(x, profile.between(low, inf)), low)
