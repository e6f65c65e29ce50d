"""HistFactory's products of histograms as samples with morphs, and its factors for each bin as per-bin parameters."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from math import inf, sqrt
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.inputs.channels.histfactory.assemble import with_bin_scales
from limitscan.inputs.roofit.graph import Node
from limitscan.inputs.roofit.pdfs.rows import Rows
from limitscan.inputs.roofit.pdfs.translator import Translator
from limitscan.inputs.roofit.whole.shifts import Errors, as_shift, in_quadrature
from limitscan.inputs.roofit.whole.terms import Expander, Scope, Term
from limitscan.model import expressions as ex
from limitscan.model.spec import Array, Channel, Gaussian, Morphs, Parameter, PerBin, Poisson, Sample

# By interpolation code. Code 0 has a kink, on which Newton's steps cannot settle: it is rounded within ±0.001.
_STEEPNESS = {4: 1.0, 0: 1000.0}
_ROOFIT_SIGMAS = 5 * (1 - 1e-4)  # HistFactory ends a factor's range this far above 1

Gammas = tuple[str | None, ...]  # the parameter of each bin, where it has one


class Built(NamedTuple):
    """A sample, and the sets of factors by bin that act on it, each with the name of its ParamHistFunc.

    It has `errors` if it is nothing but one such set times those, added in quadrature.
    """

    sample: Sample
    gammas: tuple[tuple[str, Gammas], ...] = ()
    errors: Errors = ()


def template(name: str, term: Term, rows: Rows, scope: Scope, translator: Translator) -> Built:
    """Return a term whose shapes are densities of events."""
    yields, gammas, general = term.size * rows.volumes, [], []
    morphed: tuple[Node, Array, Morphs | None] | None = None
    for node in term.shapes:
        if node.kind == "ParamHistFunc" and (by_bin := _gammas(node, rows, scope, translator)):
            gammas.append((node.name, by_bin[0]))
            yields = yields * by_bin[1]
        elif (
            node.kind == "PiecewiseInterpolation" and not morphed and (found := _morphs(node, rows, scope, translator))
        ):
            morphed = node, *found
        elif (value := translator.of(node, rows.cells)).value is not None:
            yields = yields * value.value
        else:
            general.append(node)
    is_clipped = bool(morphed and morphed[0].number("_positiveDefinite", 0))
    if morphed and (general or (is_clipped and yields.min() < 0)):
        general.append(morphed[0])
    elif morphed:
        _, nominal, morphs = morphed
        morphs = morphs and replace(morphs, slope=morphs.slope * yields, bend=morphs.bend * yields)
        yields = yields * (np.maximum(nominal, 0) if is_clipped and not morphs else nominal)
        sample = Sample(name, yields, morphs=morphs, link="clipped" if is_clipped and morphs else "linear")
        return Built(term.on(sample), tuple(gammas))
    shape = ex.program(ex.product(translator.of(node, rows.cells) for node in general)) if general else None
    is_bare = len(general) == len(gammas) == 1 and not (term.scales or term.factors or term.log_factors)
    errors = in_quadrature(general[0], rows, Expander(scope, translator)) if is_bare else ()
    return Built(term.on(Sample(name, yields, shape=shape)), tuple(gammas), errors)


def _morphs(node: Node, rows: Rows, scope: Scope, translator: Translator) -> tuple[Array, Morphs | None] | None:
    """Return the nominal template and its morphs, if those can stand for this PiecewiseInterpolation."""
    shifts, lows, highs = map(node.links, ("_paramSet", "_lowSet", "_highSet"))
    codes = node.array("_interpCode", np.zeros(len(shifts))).tolist()
    templates = (node.link("_nominal"), *lows, *highs)
    if not len(shifts) == len(lows) == len(highs) == len(codes) or not set(codes) <= _STEEPNESS.keys():
        return None
    if any(part.kind != "RooHistFunc" or part.number("_intOrder") for part in templates):
        return None
    # The variations have the nominal's bins, so only that one is looked up bin by bin.
    contents = [part.dataset("_dataHist").weights for part in templates]
    nominal = translator.of(templates[0], rows.cells).value
    if nominal is None or not np.array_equal(nominal, contents[0]) or len(set(map(len, contents))) > 1:
        return None
    down, up = np.reshape(contents[1:], (2, len(shifts), len(nominal)))
    acting = np.flatnonzero(((up != nominal) | (down != nominal)).any(axis=1))
    if not len(acting):
        return nominal, None
    names, multiples = zip(*(scope.shift(shifts[k]) for k in acting), strict=True)
    morphs = Morphs.between(names, nominal, up=up[acting], down=down[acting])
    return nominal, scaled(replace(morphs, steepness=np.array([_STEEPNESS[codes[k]] for k in acting])), multiples)


def scaled(morphs: Morphs, multiples: Sequence[float]) -> Morphs:
    """Return the morphs that act at x as these do at `multiples` times x."""
    size = np.array(multiples)[:, np.newaxis]
    return Morphs(morphs.names, morphs.slope * size, morphs.bend * np.abs(size), morphs.steepness * np.abs(size[:, 0]))


def _gammas(node: Node, rows: Rows, scope: Scope, translator: Translator) -> tuple[Gammas, Array] | None:
    """Return a ParamHistFunc's parameters and numbers in the order of the rows, if each is a plain one, 0 or 1."""
    axes = node.dataset("_dataSet").variables
    names, factors = [x.name for x in node.links("_dataVars")], node.links("_paramSet")
    own = [getattr(axis, "edges", None) for axis in axes]
    if names != [x.name for x in rows.observables] or len(own) != len(names) or len(factors) != len(rows.volumes):
        return None
    if not all(np.array_equal(edges, x.edges) for edges, x in zip(own, rows.observables, strict=True)):  # type: ignore[arg-type]
        return None
    values = [translator.scalar(factor) for factor in factors]
    if not all(value.step if isinstance(value.step, str) else value.value in (0, 1) for value in values):
        return None
    # Among the parameters the first observable changes fastest, and among the rows the last.
    order = np.arange(len(values)).reshape([x.binning.n_bins for x in reversed(rows.observables)]).T.ravel()
    numbers = np.array([1.0 if value.value is None else value.value.item() for value in values])
    return tuple(step if isinstance(step := values[k].step, str) else None for k in order), numbers[order]


def _as_factor(parameter: Parameter) -> tuple[Literal["gaussian", "poisson", "free"], float, float] | None:
    """Return the kind and size of the per-bin parameter that this one could be, and its standard deviation."""
    match None if parameter.fixed else parameter.constraint or "free":
        case Gaussian(1.0, sigma, None):
            return "gaussian", sigma, sigma
        case Poisson(count, rate) if count > 0 and abs(count - rate) <= 1e-9 * rate:
            return "poisson", rate, 1 / sqrt(rate)
        case "free" if parameter.init > 0:
            return "free", parameter.init, inf
    return None


def _private(name: str, gammas: Gammas, samples: tuple[int, ...], scope: Scope) -> PerBin | None:
    """Return the factors as per-bin parameters, if they are of one kind and have HistFactory's ranges or one range."""
    parameters = [scope.parameters.get(gamma, Parameter(1.0, fixed=True)) for gamma in gammas if gamma]
    forms = [form for parameter in parameters if (form := _as_factor(parameter))]
    if len(forms) < len(parameters) or len({kind for kind, _, _ in forms}) != 1:
        return None
    low, high = min(p.low for p in parameters), max(p.high for p in parameters)
    for parameter, (_, _, sigma) in zip(parameters, forms, strict=True):
        if parameter.low > low or parameter.high < min(high, 1 + _ROOFIT_SIGMAS * sigma) or low < 0:
            return None
    size = np.zeros(len(gammas))
    size[[gamma is not None for gamma in gammas]] = [own for _, own, _ in forms]
    return PerBin(name, forms[0][0], samples, size, None, low, high)


def _shift(
    name: str, gammas: Gammas, positions: list[int], built: Sequence[Built], split: Container[int], scope: Scope
) -> PerBin | None:
    """Return the per-bin parameters that can stand for the whole of the one sample on which the factors act."""
    sample, _, errors = built[positions[0]]
    if len(positions) > 1 or not errors:
        return None
    pulls = [scope.parameters.get(gamma, Parameter(0.0, fixed=True)) if gamma else None for gamma in gammas]
    others = {k: part.sample for k, part in enumerate(built) if not part.errors and k not in split}
    return as_shift(name, pulls, errors, sample.yields, others)


def _without(channel: Channel, dropped: Sequence[Sample]) -> Channel:
    kept = [position for position, sample in enumerate(channel.samples) if sample not in dropped]
    per_bin = tuple(replace(p, samples=tuple(map(kept.index, p.samples))) for p in channel.per_bin)
    return replace(channel, samples=tuple(channel.samples[position] for position in kept), per_bin=per_bin)


def with_gammas(
    channels: Sequence[tuple[Channel, Sequence[Built]]], used: Iterable[str], scope: Scope
) -> list[Channel]:
    """Return the channels with their factors by bin. One that acts in two places, or is `used` otherwise, is global."""
    sets: list[dict[Gammas, tuple[str, list[int]]]] = [{} for _ in channels]
    for own, (_, built) in zip(sets, channels, strict=True):
        for position, part in enumerate(built):
            for name, gammas in part.gammas:
                own.setdefault(gammas, (name, []))[1].append(position)
    uses = Counter(used) + Counter(gamma for own in sets for gammas in own for gamma in gammas if gamma)
    finished = []
    for own, (channel, built) in zip(sets, channels, strict=True):
        per_bin, bin_scales, dropped = list(channel.per_bin), dict[int, list[list[str]]](), []
        # Errors come last: they cannot follow a sample that is split by bin.
        for gammas, (name, positions) in sorted(own.items(), key=lambda item: bool(built[item[1][1][0]].errors)):
            is_alone = all(uses[gamma] == 1 for gamma in gammas if gamma) and len(set(positions)) == len(positions)
            if is_alone and (private := _private(name, gammas, tuple(positions), scope)):
                per_bin.append(private)
            elif is_alone and (shift := _shift(name, gammas, positions, built, bin_scales, scope)):
                per_bin.append(shift)
                dropped.append(channel.samples[positions[0]])
            elif any(gammas):
                for position in positions:
                    bin_scales.setdefault(position, []).append([gamma or "" for gamma in gammas])
        channel = with_bin_scales(replace(channel, per_bin=tuple(per_bin)), bin_scales)
        channel = _without(channel, dropped) if dropped else channel
        samples = (replace(s, scales=tuple(filter(None, s.scales))) if "" in s.scales else s for s in channel.samples)
        finished.append(replace(channel, samples=tuple(samples)))
    return finished
