"""Backgrounds that are a function with free parameters, or a choice among such, as samples of the one likelihood."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace

from limitscan.config.spectra import AnyForm, EnvelopeForm, FreeParameter, SumForm
from limitscan.errors import InputError, located
from limitscan.model import expressions
from limitscan.model.curves.scoring import excess_nll, first_nodes, without_zeros
from limitscan.model.curves.standard import Curve, fitted_curve, is_linear
from limitscan.model.curves.sums import Sum, fitted_sum
from limitscan.model.formula import Expression, as_formula, evaluate, names_in, parse
from limitscan.model.reproducible import erf
from limitscan.model.rows import MOST_NODES, Rows, cell_counts, cell_edges, with_shape
from limitscan.model.spec import SPURIOUS, VARIABLE, Array, Channel, Discrete, Function, Model, Parameter, Sample

_NODE_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, MOST_NODES)
_ACCURACY = 1e-6  # of a bin's integral, relative
_AT_ONCE = 1024  # cells, whose nodes then stay in the cache
_PENALTY = 0.5  # in -ln L, for each free parameter of a choice (arXiv:1408.6865)


class Envelope(NamedTuple):
    """A curve for each choice, and the position of the nominal one."""

    function: Function
    curves: tuple[Curve | Sum, ...]
    nominal: int = 0

    def integrals(self, low: Array, high: Array, nodes: int = MOST_NODES) -> Array:
        return self.curves[self.nominal].integrals(low, high, nodes)


AnyCurve: TypeAlias = Curve | Sum | Envelope


def free_parameters(free: Mapping[str, FreeParameter]) -> dict[str, Parameter]:
    return {name: Parameter(given.value, given.low, given.to, fixed=given.fixed) for name, given in free.items()}


def parse_in_x(text: str, free: Mapping[str, FreeParameter], known: Mapping[str, Expression]) -> Expression:
    """Return a formula in x, in the parameters `free`, and in the `known` names, which are replaced."""
    for name in free.keys() & {"x", *known}:
        raise InputError(f"free.{name}: that name has a meaning already. Call the parameter something else.")
    expression = parse(text, {**known, "x": VARIABLE} | {name: name for name in free})
    for name in sorted(free.keys() - names_in(expression)):
        raise InputError(f"free.{name} is not in the formula. Remove it.")
    return expression


def function_of(name: str, form: AnyForm, numbers: Mapping[str, float] | None = None) -> Function:
    """Return the function that the config describes. Its formulas may use the names of `numbers`."""
    if isinstance(form, SumForm | EnvelopeForm):
        parts = tuple(function_of(f"{name}_{k}", part, numbers) for k, part in enumerate(form.parts, 1))
        counts = [part.order + 1 for part in parts]
        if isinstance(form, SumForm):
            return Function(name, "sum", sum(counts) - 1, parts=parts)
        return Function(name, "envelope", max(counts) - 1, parts=parts)
    if form.formula is None:
        return Function(name, form.shape, form.chosen_order, form.sqrt_s)
    formula = as_formula(parse_in_x(form.formula, form.free, numbers or {}))
    return Function(name, form.shape, form.chosen_order, None, formula, tuple(free_parameters(form.free).items()))


def _label(function: Function) -> str:
    if function.parts:
        return " + ".join(map(_label, function.parts))
    return f"{function.shape.replace('_', ' ')} {function.order}"


def check_suits(function: Function, channel: Channel) -> None:
    """Raise an `InputError` unless the function is defined in the channel's range, and its bins can measure it."""
    edges = cell_edges(channel)
    for part in function.parts:
        check_suits(part, channel)
    if function.shape in ("power_law", "dijet") and edges[0] <= 0:
        raise InputError(f"a {function.shape} function needs a range above 0, but it starts at {edges[0]:g}.")
    if function.sqrt_s and edges[-1] >= function.sqrt_s:
        raise InputError(f"the range reaches {edges[-1]:g}, but sqrt_s is {function.sqrt_s:g}. Give both in one unit.")
    bins = len(edges) - 1 if channel.observed is None else np.count_nonzero(~np.isnan(cell_counts(channel)))
    if bins <= function.order + 1:
        raise InputError(
            f"from {edges[0]:g} to {edges[-1]:g} there are {bins} bins{' that are not blinded' * bool(channel.hidden)} "
            f"for {function.order + 1} parameters and a signal. Widen the range or window, or lower the order."
        )


def estimate(function: Function, low: Array, high: Array, counts: Array, others: Array | float = 0.0) -> AnyCurve:
    """Return the function that, with `others` added, best describes the counts in the cells from `low` to `high`."""

    def single(part: Function) -> Curve | Sum:
        return (fitted_curve if part.has_order else fitted_sum)(part, low, high, counts, others)

    def penalised(curve: Curve | Sum) -> float:
        mean = curve.integrals(low, high, first_nodes(len(low))) + others
        return excess_nll(mean, without_zeros(counts)) + _PENALTY * curve.function.order

    if function.shape != "envelope":
        return single(function)
    curves = tuple(map(single, function.parts))
    return Envelope(function, curves, int(np.argmin(list(map(penalised, curves)))))


def _nodes_needed(curve: Curve | Sum, low: Array, high: Array) -> int:
    if is_linear(curve.function):
        return curve.function.order // 2 + 1  # exact
    # A coarse spectrum gets two nodes in any case: fits with a signal, or to toys, find other slopes.
    counts = _NODE_COUNTS[len(low) < 200 :]

    def needed(low: Array, high: Array) -> int:
        exact = curve.integrals(low, high)
        allowed = _ACCURACY * (exact + 1e-3)
        return next((n for n in counts if (np.abs(curve.integrals(low, high, n) - exact) <= allowed).all()), counts[-1])

    parts = 1 + len(low) // _AT_ONCE
    return max(map(needed, np.array_split(low, parts), np.array_split(high, parts)))


def function_sample(
    curve: AnyCurve, channel: str, low: Array, high: Array, positions: Array | None = None
) -> tuple[Sample, dict[str, Parameter]]:
    """Return the sample that is the function's integral over the cells, or its density at `positions`."""
    curves, nominal = (curve.curves, curve.nominal) if isinstance(curve, Envelope) else ((curve,), 0)
    nodes, parameters = [], dict[str, Parameter]()
    for position, one in enumerate(curves):
        rows = Rows.of(low, high, _nodes_needed(one, low, high) if positions is None else positions)
        node, own = one.on(rows, channel)
        nodes.append(node)
        parameters |= own
        if position == nominal:
            yields = (one.at(rows.nodes) * rows.weights).sum(axis=0)
    if isinstance(curve, Envelope):
        name, parts = f"{curve.function.name}_choice@{channel}", curve.function.parts
        choices = Discrete(tuple(_PENALTY * (part.order + 1) for part in parts), tuple(map(_label, parts)))
        node, parameters[name] = expressions.choose(name, nodes), Parameter(float(nominal), constraint=choices)
    return with_shape(Sample(curve.function.name, yields), node, yields), parameters


def _rough_yields(model: Model, channel: Channel, sample: Sample) -> Array:
    """Return a sample's nominal yield in each cell, with any peak taken for a Gaussian."""
    if not sample.peak:
        weights = channel.weights
        return sample.yields if weights is None else (sample.yields * weights)[weights > 0]
    nominal = {name: parameter.init for name, parameter in model.parameters.items()}
    position, width = (evaluate(model.formulas[name], nominal) for name in (sample.peak.position, sample.peak.width))
    return sample.yields[0] * np.diff(erf((cell_edges(channel) - position) / width / np.sqrt(2))) / 2


def other_backgrounds(channel: Channel) -> list[Sample]:
    """Return the samples that are not the function and have nothing to do with the signal."""
    left_out = (SPURIOUS, channel.function and channel.function.name)
    return [sample for sample in channel.samples if not sample.is_signal and sample.name not in left_out]


def refitted(model: Model, channel: Channel, function: Function) -> AnyCurve:
    """Return the function that describes a channel's data or, without any, the function that it has now."""
    edges = cell_edges(channel)
    if channel.observed is None:
        now = (s for s in channel.samples if channel.function and s.name == channel.function.name)
        counts, others = sum((_rough_yields(model, channel, s) for s in now), np.zeros(len(edges) - 1)), 0.0
        return estimate(function, edges[:-1], edges[1:], counts, others)
    known = sum((_rough_yields(model, channel, s) for s in other_backgrounds(channel)), np.zeros(len(edges) - 1))
    seen = np.flatnonzero(~np.isnan(counts := cell_counts(channel)))
    return estimate(function, edges[seen], edges[seen + 1], counts[seen], np.maximum(known[seen], 0))


def with_curve(model: Model, channel: Channel, curve: AnyCurve) -> Model:
    """Return the model with `curve` as this channel's function, in place of any that it had."""
    edges, old, name = cell_edges(channel), channel.function, curve.function.name
    added, parameters = function_sample(curve, channel.name, edges[:-1], edges[1:], channel.positions)
    gone = {
        key
        for s in channel.samples
        if old and s.name == old.name
        for key in s.names
        if key.endswith(f"@{channel.name}")
    }
    kept = [sample for sample in channel.samples if not old or sample.name != old.name]
    # The function comes last, so that per-bin parameters still find theirs.
    changed = replace(channel, samples=(*kept, added), function=curve.function)
    return replace(
        model,
        channels=tuple(changed if other is channel else other for other in model.channels),
        parameters={key: value for key, value in model.parameters.items() if key not in gone} | parameters,
        groups=model.groups
        | {name: tuple(dict.fromkeys((*(key for key in model.groups.get(name, ()) if key not in gone), *parameters)))},
    )


def with_function(model: Model, channel: Channel, function: Function) -> Model:
    """Return the model with another function as this channel's background."""
    with located(f"channel {channel.name}"):
        check_suits(function, channel)
    return with_curve(model, channel, refitted(model, channel, function))
