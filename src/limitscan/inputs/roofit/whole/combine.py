"""The templates that Combine's `text2workspace.py` writes, as the samples that their datacard would give."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.inputs.channels.datacard.templates import FLOOR
from limitscan.inputs.roofit.graph import Binning, Node, Variable
from limitscan.inputs.roofit.whole.templates import scaled
from limitscan.inputs.roofit.whole.terms import Expander, Scope, Term, proportional
from limitscan.model.reproducible import log
from limitscan.model.spec import Array, Gaussian, Morphs, PerBin, Poisson, Sample

PDF = "FastVerticalInterpHistPdf2"
SUMS = ("CMSHistErrorPropagator", "CMSHistSum")
_LOGARITHMIC = 1  # CMSHistFunc::LogQuadLinear
_POOLED, _POISSON, _GAUSSIAN = 1, 2, 3  # in `bintypes_`


class Shape(NamedTuple):
    """A template as densities. Each shift has the sum and the difference of its changes at +1 and -1."""

    name: str
    nominal: Array
    shifts: Sequence[Node]
    sums: Sequence[Array]
    differences: Sequence[Array]
    smooth_region: float
    is_logarithmic: bool


def _mismatch(node: Node) -> InputError:
    return InputError(f"the templates of {node} do not match its bins or parameters. Run text2workspace.py again.")


def _values(template: Node, n_bins: int) -> Array:
    """Return a FastTemplate, which may be padded to the bins of the card's longest channel, or shorter than they."""
    values = template.array("values_")[: max(int(template.number("size_")), 0)][:n_bins]
    return np.pad(values, (0, n_bins - len(values)))


def _histogram(node: Node) -> Node:
    if node.kind == "CMSHistErrorPropagator":
        node = next(iter(node.links("funcs_")), node)
    return node.link("_cacheNominal" if node.kind == PDF else "cache_")


def axis(nodes: Sequence[Node]) -> Variable:
    """Return the observable of some templates, with the bins that they fill."""
    histogram = max(map(_histogram, nodes), key=lambda histogram: histogram.number("size_"))
    edges = histogram.array("binEdges_")[: max(int(histogram.number("size_")), 0) + 1]
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise _mismatch(nodes[0])
    x = nodes[0].link("_x" if nodes[0].kind == PDF else "x_")
    return Variable(x.name, 0.0, Binning(edges[0], edges[-1], len(edges) - 1, edges))


def process_name(node: Node) -> str | None:
    name = node.get("_stringAttrib", dict, {}).get("combine.process")
    return name if isinstance(name, str) else None


def _sample(shape: Shape, widths: Array, scope: Scope, *, is_density: bool) -> Sample:
    """Return the template. That of a pdf keeps its sum, and so does any that is interpolated in the logarithm."""
    nominal, is_clipped = shape.nominal * widths, bool(shape.shifts) and not shape.is_logarithmic
    yields = np.where((nominal != 0) if is_clipped else (nominal > FLOOR), nominal, FLOOR)
    normalised = is_density or shape.is_logarithmic
    size = (1.0 if is_density else nominal.sum()) / yields.sum() if normalised else 1.0
    if not shape.shifts:
        return Sample(shape.name, yields * size)
    if not shape.smooth_region > 0:
        raise InputError(f"{shape.name} is interpolated over a region of {shape.smooth_region:g}. Make it again.")
    names, multiples = zip(*map(scope.shift, shape.shifts), strict=True)
    unit = size * widths / 2 if is_clipped else 0.5
    slope, bend = np.array(shape.differences) * unit, np.array(shape.sums) * unit
    morphs = scaled(Morphs(names, slope, bend, np.full(len(names), 1 / shape.smooth_region)), multiples)
    return Sample(
        shape.name, yields * size, morphs=morphs, link="clipped" if is_clipped else "log", normalised=normalised
    )


def _times(sample: Sample, term: Term) -> Sample:
    morphs = sample.morphs
    if morphs and sample.link == "clipped":
        if term.size < 0:
            raise InputError(f"{sample.name} has a negative rate, so its shape cannot be varied.")
        morphs = replace(morphs, slope=morphs.slope * term.size, bend=morphs.bend * term.size)
    return term.on(replace(sample, yields=sample.yields * term.size, morphs=morphs))


def morphed_pdf(node: Node, term: Term, x: Variable, scope: Scope) -> Sample:
    n_bins, morphs, shifts = x.binning.n_bins, node.links("_morphs"), node.links("_coefList")
    own = node.link("_cacheNominal").array("binEdges_")[: n_bins + 1]
    if len(morphs) != len(shifts) or not np.array_equal(own, x.edges[: len(own)]):
        raise InputError(f"{node} has other bins than the data. Give limitscan the datacard.")
    sums, differences = ([_values(morph.link(member), n_bins) for morph in morphs] for member in ("sum", "diff"))
    nominal, is_logarithmic = _values(node.link("_cacheNominal"), n_bins), node.number("_smoothAlgo") < 0
    name = process_name(node) or node.name
    shape = Shape(name, nominal, shifts, sums, differences, node.number("_smoothRegion"), is_logarithmic)
    return _times(_sample(shape, np.diff(x.edges), scope, is_density=True), term)


def _of_function(node: Node, n_bins: int) -> tuple[Shape, Array]:
    """Return a CMSHistFunc and its errors. It stores the nominal, and then the templates at -1 and +1 of each shift."""
    if node.links("hmorphs_", ()) or node.links("external_morph_", ()) or node.number("rebin_", 0):
        raise InputError(f"{node} is morphed along its axis, rebinned or reweighted, which limitscan does not do.")
    shifts, stored = node.links("vmorphs_"), [_values(template, n_bins) for template in node.links("storage_")]
    if len(stored) != 2 * len(shifts) + 1:
        raise _mismatch(node)
    nominal, varied = stored[0], np.reshape(stored[1:], (-1, n_bins))
    is_logarithmic = node.number("vtype_") == _LOGARITHMIC
    ratios = np.divide(varied, nominal, out=np.ones_like(varied), where=(varied > 0) & (nominal > 0))
    changes = log(ratios) if is_logarithmic else varied - nominal
    down, up = changes[::2], changes[1::2]
    name, region = process_name(node) or node.name, node.number("vsmooth_par_")
    shape = Shape(name, nominal, shifts, list(up + down), list(up - down), region, is_logarithmic)
    return shape, _values(node.link("binerrors_"), n_bins)


def _of_sum(node: Node, n_bins: int) -> Iterator[tuple[Shape, Array]]:
    """Yield the processes of a CMSHistSum. It stores nominals, and the sum and then the difference of each morph."""
    if node.links("external_morphs_", ()):
        raise InputError(f"{node} is reweighted by a CMSExternalMorph, which limitscan does not do.")
    stored = dict(enumerate(_values(template, n_bins) for template in node.links("storage_")))
    shifts, coefficients, errors = map(node.links, ("morphpars_", "coeffpars_", "binerrors_"))
    nominals, fields, kinds, regions = map(node.array, ("process_fields_", "vmorph_fields_", "vtype_", "vsmooth_par_"))
    used = np.concatenate([nominals, fields[fields >= 0], fields[fields >= 0] + 1])
    if {len(part) for part in (errors, nominals, kinds, regions)} != {len(coefficients)}:
        raise _mismatch(node)
    if len(fields) != len(shifts) * len(coefficients) or not set(used.tolist()) <= stored.keys():
        raise _mismatch(node)
    for k, codes in enumerate(fields.reshape(len(coefficients), len(shifts)).astype(int)):
        own = np.flatnonzero(codes >= 0)
        sums, differences = ([stored[code + offset] for code in codes[own]] for offset in (0, 1))
        name = coefficients[k].name.partition("_proc_")[2] or coefficients[k].name
        varied = [shifts[position] for position in own]
        shape = Shape(name, stored[int(nominals[k])], varied, sums, differences, regions[k], kinds[k] == _LOGARITHMIC)
        yield shape, _values(errors[k], n_bins)


def with_statistics(node: Node, term: Term, x: Variable, expander: Expander) -> tuple[list[Sample], list[PerBin]]:
    """Return the processes of a channel with `autoMCStats`, and the parameters for their statistical errors."""
    n_bins, widths = x.binning.n_bins, np.diff(x.edges)
    is_sum = node.kind == "CMSHistSum"
    shapes = list(_of_sum(node, n_bins)) if is_sum else [_of_function(part, n_bins) for part in node.links("funcs_")]
    terms = [term * expander.single(part) for part in node.links("coeffpars_" if is_sum else "coeffs_")]
    if len(terms) != len(shapes):
        raise _mismatch(node)
    samples, errors = [], np.zeros((len(terms), n_bins))
    for k, ((shape, error), own) in enumerate(zip(shapes, terms, strict=True)):
        samples.append(_times(_sample(shape, widths, expander.scope, is_density=False), own))
        errors[k] = error * widths * abs(own.size)
    return samples, list(_per_bin(node, samples, errors, expander.scope))


def _per_bin(node: Node, samples: Sequence[Sample], errors: Array, scope: Scope) -> Iterator[PerBin]:
    parameters = iter(node.links("binpars_"))
    sizes = {kind: np.zeros(errors.shape) for kind in (_POOLED, _POISSON, _GAUSSIAN)}
    bound = 0.0
    for row, kinds in enumerate(node.get("bintypes_", tuple, ())):
        if not isinstance(kinds, np.ndarray) or len(kinds) > len(samples):
            raise _mismatch(node)
        for position in np.flatnonzero(np.isin(kinds, list(sizes))):
            if (parameter := next(parameters, None)) is None:
                raise _mismatch(node)
            size, reach = _size(parameter, scope, is_poisson=kinds[position] == _POISSON)
            sizes[kinds[position]][position, row : row + 1], bound = size, max(bound, reach)
    pooled, everything = sizes[_POOLED][0], tuple(range(len(samples)))
    found = [PerBin(node.name, "shift", everything, pooled, errors * pooled, -bound, bound)]
    for k, sample in enumerate(samples):
        name, own = f"{node.name}_{sample.name}", sizes[_GAUSSIAN][k]
        found.append(PerBin(f"{name}_poisson", "poisson", (k,), sizes[_POISSON][k]))
        found.append(PerBin(name, "shift", (k,), own, errors[k : k + 1] * own, -bound, bound))
    return (per_bin for per_bin in found if per_bin.size.any())


def _size(node: Node, scope: Scope, *, is_poisson: bool) -> tuple[float, float]:
    """Return the `size` of a per-bin parameter, which is 0 for a frozen one, and the bound of a shift."""
    value = scope.scalars.scalar(node)
    if value.value is not None and abs(value.value.item() - is_poisson) < 1e-9:
        return 0.0, 0.0
    name, multiple = proportional(value) or ("", 0.0)
    match scope.parameters[name].constraint if name in scope.parameters else None:
        case Poisson(count, 1.0) if is_poisson and abs(count * multiple - 1) < 1e-5:
            return count, 0.0
        case Gaussian(0.0, 1.0, None) if not is_poisson and multiple == 1:
            return 1.0, scope.parameters[name].high
    raise InputError(f"{node.name} does not have the value and constraint of autoMCStats. Run text2workspace.py again.")
