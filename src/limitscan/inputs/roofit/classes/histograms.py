"""Functions that are looked up in bins, whose contents are numbers or depend on parameters."""

from collections.abc import Sequence
from math import prod

import numpy as np

from limitscan.config.caps import MAX_BINS
from limitscan.errors import InputError
from limitscan.inputs.roofit.classes.definition import Call, Definition, function
from limitscan.inputs.roofit.classes.splines import polynomials, straight_lines
from limitscan.inputs.roofit.graph import Binning, Dataset, Node, Variable
from limitscan.inputs.roofit.pdfs.places import OPAQUE, Places
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.expressions import Value, smooth_sign, total
from limitscan.model.spec import Array, Integers, Sample

Axis = tuple[Expr, Array]  # a variable's values, and the edges of its bins
TEMPLATE = "template"  # no class of ROOT's: a `sample` in the bins of `variables`, as a density
_HIGHEST_ORDER = 9
_LOWEST_DENSITY = 1e-9  # of a template that Combine has morphed


def _between(x: Expr, knots: Array, pieces: Array) -> Expr:
    """Return a piecewise polynomial that is 0 beyond its knots. The last knot still belongs to the last piece."""
    starts = np.concatenate([[knots[0] - (knots[-1] - knots[0])], knots[:-1], [np.nextafter(knots[-1], np.inf)]])
    return ex.piecewise(x, starts, np.pad(pieces, ((1, 1), (0, 0))))


def _volumes(edges: Sequence[Array]) -> Array:
    return np.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"), axis=0).ravel()


def looked_up(call: Call, axes: Sequence[Axis], contents: Value) -> Expr:
    """Return the content of the bin that holds each place, or 0. The last axis changes fastest in `contents`."""
    contents, shape = ex.as_node(contents), [len(edges) - 1 for _, edges in axes]
    if not axes or prod(shape) != contents.size or any((np.diff(edges) <= 0).any() for _, edges in axes):
        raise InputError("its contents do not match its bins. Make it again.")
    if len(axes) == 1 and contents.value is not None:
        return _between(*axes[0], contents.value[:, None])
    numbers = [_between(x, edges, np.arange(1.0, len(edges))[:, None]) for x, edges in axes]  # from 1, or 0 outside
    known = np.broadcast_arrays(*(number.value for number in numbers if number.value is not None))
    if len(known) == len(axes):
        bins = np.ravel_multi_index([np.maximum(number.astype(int) - 1, 0) for number in known], shape)
        is_inside = np.all(known, axis=0)
        return ex.take(contents, bins) * (1.0 if is_inside.all() else 1.0 * is_inside)
    if call.places.is_traced:
        return total(numbers) * OPAQUE
    raise InputError("its bins move with a parameter, which only a plain histogram in one variable may do.")


def _interpolation(edges: Array, contents: Array, order: int) -> tuple[Array, Array]:
    """Return RooFit's polynomials through `order` + 1 bin centres. The bins are mirrored at the range's ends."""
    centres = (edges[:-1] + edges[1:]) / 2
    x = np.concatenate([2 * edges[0] - centres[::-1], centres, 2 * edges[-1] - centres[::-1]])
    y = np.concatenate([contents[::-1], contents, contents[::-1]])
    points = len(centres) + np.arange(-1, len(centres))[:, None] - order // 2 + np.arange(order + 1)
    knots = np.concatenate([edges[:1], centres, edges[-1:]])
    return knots, polynomials(knots[:-1], x[points], y[points])


def _edges_of(histogram: Dataset) -> list[Array]:
    if not all(isinstance(axis, Variable) for axis in histogram.variables):
        raise InputError("its histogram has a category as an axis. Make one histogram for each state.")
    return [axis.edges for axis in histogram.variables if isinstance(axis, Variable)]


def axes_of(node: Node) -> list[Node]:
    """Return the inputs of a RooHistPdf or RooHistFunc, in the order of its histogram's axes."""
    inputs = node.links("_pdfObsList" if node.kind == "RooHistPdf" else "_depList")
    names = [axis.name for axis in node.links("_histObsList", ()) or inputs]
    by_name = dict(zip(names, inputs, strict=False))
    if missing := {axis.name for axis in node.dataset("_dataHist").variables} - by_name.keys():
        raise InputError(f"{node} has no variable for the axis {min(missing)} of its histogram. Make it again.")
    return [by_name[axis.name] for axis in node.dataset("_dataHist").variables]


def _histogram(call: Call, *, is_density: bool) -> Expr:
    histogram, order = call.node.dataset("_dataHist"), int(call.node.number("_intOrder"))
    axes = list(zip(map(call.of, axes_of(call.node)), _edges_of(histogram), strict=True))
    is_density = is_density and not call.node.number("_unitNorm", 0)
    contents = histogram.weights / histogram.volumes if is_density else histogram.weights
    if not order:
        return looked_up(call, axes, np.maximum(contents, 0) if is_density else contents)
    if len(axes) > 1 or call.node.number("_cdfBoundaries", 0) or not 0 < order <= min(len(contents), _HIGHEST_ORDER):
        raise InputError("only a histogram in one variable can be interpolated. Give it the order 0.")
    value = _between(axes[0][0], *_interpolation(axes[0][1], contents, order))
    return ex.maximum(value, 0.0) if is_density else value


def _stacked(call: Call, member: str) -> Expr:
    if not (inputs := call.node.links(member)):
        raise InputError("it has no bins. Make it again.")
    return ex.stack([call.translator.scalar(node) for node in inputs])


def parametric_contents(call: Call) -> Expr:
    """Return the bins of a RooParametricHist. Each morph adds to a bin, and their relative changes multiply."""
    nominal, shifts = _stacked(call, "pars"), call.each("_coeffList")
    if not shifts:
        return nominal
    differences, sums = (np.array(call.node.get(member, tuple), float) for member in ("_diffs", "_sums"))
    if not differences.shape == sums.shape == (nominal.size, len(shifts)):
        raise InputError("its morphs do not match its bins. Make it again.")
    width = call.node.number("_smoothRegion")
    changes = (x / 2 * (differences[:, k] + smooth_sign(x / width) * sums[:, k]) for k, x in enumerate(shifts))
    return prod((1 + change / nominal for change in changes), start=nominal)


def _binned_density(call: Call, axes: Sequence[Axis], contents: Expr) -> Expr:
    volumes = _volumes([edges for _, edges in axes])
    if len(volumes) != contents.size:
        raise InputError("its contents do not match its bins. Make it again.")
    return looked_up(call, axes, contents / volumes)


def _parametric_hist(call: Call) -> Expr:
    return _binned_density(call, [(call.one("x"), call.node.array("bins"))], parametric_contents(call))


def _parametric_hist_2d(call: Call) -> Expr:
    axes = [(call.one(name), call.node.array(f"bins_{name}")) for name in "yx"]
    return _binned_density(call, axes, _stacked(call, "pars"))


def _step_function(call: Call) -> Expr:
    """Return steps whose heights are given, but for the last, which makes the area 1."""
    edges, heights = call.node.array("_limits"), _stacked(call, "_coefList")
    if len(edges) != heights.size + 2:
        raise InputError("it needs a height for each bin but the last. Make it again.")
    last = (1 - ex.dot(heights, np.diff(edges)[:-1])) / (edges[-1] - edges[-2])
    return looked_up(call, [(call.one("_x"), edges)], ex.stack([heights, ex.where(last > 0, last, 1e-6)]))


def _averaged(call: Call, pdf: Node, x: str, edges: Array) -> Expr:
    """Return a pdf's mean over each bin."""
    contents = call.translator.in_cells(pdf, call.variable(x).name, edges)
    return _binned_density(call, [(call.one(x), edges)], contents)


def _stored_edges(node: Node) -> Array:
    edges = node.array("xArray")[: max(int(node.number("xBins")), 0) + 1]
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise InputError("it has no bins, or their edges do not ascend. Correct the histogram that gave it its bins.")
    return edges


def _shape_in_bins(call: Call) -> Expr:
    return ex.maximum(_averaged(call, call.node.link("mypdf"), "x", _stored_edges(call.node)), 0.0)


def _dijet_in_bins(call: Call) -> Expr:
    """Return the integral of CMS's dijet function over the bin in the mass m whose number is the observable.

    With u = m / √s it is (1 - u)^p1 / u^(p2 + p3 ln u + p4 ln² u), times a logistic turn-on if its width is above 0.
    """
    text = (
        "(1 - m / sqrts)^p1 / (m / sqrts)^(p2 + p3 * log(m / sqrts) + p4 * log(m / sqrts)^2)"
        " * (seff > 0 ? 1 / (1 + exp(2.4 * (meff - m) / seff)) : 1)"
    )
    edges, members = _stored_edges(call.node), ("sqrts", "p1", "p2", "p3", "p4", "meff", "seff")
    meanings = {member: call.translator.scalar(call.node.link(member)) for member in members}
    # The mass is no variable of the workspace, so it needs a translator of its own.
    mass = Variable("m", edges[0], Binning(edges[0], edges[-1]))
    inputs = (mass, *(Variable(member, 0.0) for member in members))
    spectrum = Node(call.node.name, "RooGenericPdf", {"_formExpr": text, "_actualVars": inputs})
    contents = type(call.translator)([mass], meanings, call.translator.parameters).in_cells(spectrum, "m", edges)
    return looked_up(call, [(call.one("th1x"), np.arange(float(len(edges))))], contents)


def _normalised(contents: Expr, volumes: Array, groups: Integers) -> Expr:
    """Return densities whose integral over each group of bins is 1. An empty group stays empty."""
    areas = ex.linear(contents, groups, np.arange(len(groups)), volumes, int(groups.max()) + 1)
    return contents / ex.take(ex.where(areas > 0, areas, 1.0), groups)


def _morphed_plane(call: Call) -> Expr:
    """Return Combine's morph of templates in x and y, which come in the order nominal, up, down, up, down...

    Each is a pdf at the centres of the bins, normalised over the plane or, if conditional, over y in each bin of x.
    A shift θ adds θ/2 [up - down + h(θ / region) (up + down - 2 nominal)], with h the `smooth_sign`. The result is
    kept above a floor, and normalised again.
    """
    pdfs, shifts, region = call.node.links("_funcList"), call.each("_coefList"), call.node.number("_smoothRegion")
    if len(pdfs) != 2 * len(shifts) + 1:
        raise InputError("it needs two pdfs for each parameter. Make it again.")
    if call.node.number("_smoothAlgo") < 0:
        raise InputError("it is interpolated in the logarithm, which limitscan does not do. Make it with smoothAlgo 1.")
    x, y = call.variable("_x"), call.variable("_y")
    if x.binning.n_bins * y.binning.n_bins > MAX_BINS:
        raise InputError(f"it has more than the limit of {MAX_BINS:,} bins. Use fewer.")
    row, column = np.indices((x.binning.n_bins, y.binning.n_bins)).reshape(2, -1)
    centres = {v.name: ex.constant((v.edges[k] + v.edges[k + 1]) / 2) for v, k in ((x, row), (y, column))}
    templates = [call.translator.of(pdf, Places(centres)) + np.zeros(len(row)) for pdf in pdfs]
    if any(template.value is None for template in templates):
        raise InputError("its templates depend on a parameter. Make them RooHistPdfs of the observables.")
    if call.node.number("_conditional"):
        volumes, groups = np.diff(y.edges)[column], row
    else:
        volumes, groups = _volumes([x.edges, y.edges]), 0 * row
    nominal, *varied = (_normalised(template, volumes, groups) for template in templates)
    changes = (
        shift / 2 * (up - down + smooth_sign(shift / region) * (up + down - 2 * nominal))
        for shift, up, down in zip(shifts, varied[::2], varied[1::2], strict=True)
    )
    contents = _normalised(ex.maximum(nominal + total(changes), _LOWEST_DENSITY), volumes, groups)
    return looked_up(call, [(call.one("_x"), x.edges), (call.one("_y"), y.edges)], contents)


def _morphed_plane_area(call: Call) -> Expr | None:
    members = ("_y",) if call.node.number("_conditional") else ("_x", "_y")
    return ex.constant(1.0) if call.over == {call.node.link(member).name for member in members} else None


def _keys(call: Call) -> Expr:
    """Return a kernel estimate from the table of it that RooFit keeps."""
    table = call.node.array("_lookupTable")
    knots = call.node.number("_lo") + call.node.number("_binWidth") * np.arange(len(table))
    return ex.maximum(_between(call.one("_x"), knots, straight_lines(knots, table)), 0.0)


def _parameters_in_bins(call: Call) -> Expr:
    """Return HistFactory's parameter for each bin. Among them, the first observable changes fastest."""
    variables = call.node.links("_dataVars")
    edges = _edges_of(call.node.dataset("_dataSet"))
    return looked_up(call, list(zip(map(call.of, variables), edges, strict=False))[::-1], _stacked(call, "_paramSet"))


def _bin_width(call: Call) -> Expr:
    source = call.node.link("_histFunc")
    histogram = source.dataset("_dataHist")
    axes = list(zip(map(call.of, axes_of(source)), _edges_of(histogram), strict=True))
    return looked_up(call, axes, 1 / histogram.volumes if call.node.number("_divideByBinWidth") else histogram.volumes)


def _template(call: Call) -> Expr:
    sample, variables = call.node.get("sample", Sample), call.node.links("variables")
    contents = ex.constant(sample.yields)
    if sample.morphs:
        moved = ex.morph_sum(sample.morphs)
        contents = contents * ex.exp(moved) if sample.link == "log" else ex.maximum(contents + moved, 0.0)
    axes = [(call.of(axis), axis.edges) for axis in variables if isinstance(axis, Variable)]
    return _binned_density(call, axes, contents)


CLASSES = {
    "RooHistPdf": Definition(lambda call: _histogram(call, is_density=True)),
    "RooHistFunc": function(lambda call: _histogram(call, is_density=False)),
    "RooParametricHist": Definition(_parametric_hist),
    "RooParametricHist2D": Definition(_parametric_hist_2d),
    "RooParametricStepFunction": Definition(_step_function),
    "RooParametricShapeBinPdf": Definition(_shape_in_bins),
    "RooDijet5ParamBinPdf": Definition(_dijet_in_bins),
    "RooBinSamplingPdf": Definition(
        lambda call: _averaged(call, call.node.link("_pdf"), "_observable", call.variable("_observable").edges),
        events=lambda call: call.translator.events(call.node.link("_pdf")),
    ),
    "FastVerticalInterpHistPdf2D": Definition(_morphed_plane, _morphed_plane_area),
    "RooKeysPdf": Definition(_keys),
    "ParamHistFunc": function(_parameters_in_bins),
    "RooBinWidthFunction": function(_bin_width),
    TEMPLATE: Definition(_template),
}
