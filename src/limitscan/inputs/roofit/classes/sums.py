"""Pdfs that are made of other pdfs: sums, products and choices."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import add

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.roofit.classes.definition import Call, Definition, function
from limitscan.inputs.roofit.graph import Category, Node, Variable, walk
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.expressions import total
from limitscan.model.spec import Discrete

_ONE = ex.constant(1.0)


def _density(call: Call, pdf: Node) -> Expr:
    """Return a term's density. It is flat in the observables on which it does not depend."""
    return call.of(pdf) / call.translator.volume(call.over - call.translator.dependence(pdf))


def share_in_range(call: Call, pdf: Node, range_name: str) -> Expr:
    """Return the part of a pdf that lies in a named range of its observable."""
    translator = call.translator
    for node in walk([pdf]) if range_name else ():
        if isinstance(node, Variable) and node.name in call.over and range_name in node.ranges:
            ends, over = node.ranges[range_name], frozenset({node.name})
            inside = translator.in_cells(pdf, node.name, np.array([ends.low, ends.high]))
            return inside / translator.integral(pdf, call.places, over)
    return _ONE


def coefficients(call: Call, n_terms: int) -> list[Expr]:
    """Return the coefficients of a sum. If the last is left out, it is what the others leave of 1."""
    given = call.each("_coefList")
    if not n_terms or n_terms - len(given) not in (0, 1):
        raise InputError(f"it has {n_terms} terms, but {len(given)} coefficients. Make it again.")
    return given if len(given) == n_terms else [*given, 1 - total(given)]


def _sizes(call: Call) -> list[Expr]:
    """Return the sizes of a RooAddPdf's terms: its coefficients, or without any, the events that each term expects."""
    pdfs = call.node.links("_pdfList")
    if call.node.links("_coefList", ()) or not call.node.number("_allExtendable", 0):
        sizes = coefficients(call, len(pdfs))
    else:
        sizes = [events for pdf in pdfs if (events := call.translator.events(pdf)) is not None]
        if len(sizes) < len(pdfs):
            raise InputError("it has no coefficients, so all its terms must be extended. Make it again.")
    range_name = call.label("_refCoefRangeName")
    return [size / share_in_range(call, pdf, range_name) for size, pdf in zip(sizes, pdfs, strict=True)]


def has_yields(node: Node) -> bool:
    """Return whether a RooAddPdf is extended. Recursive fractions are as many as its terms too, but add up to 1."""
    has_all = len(node.links("_coefList", ())) == len(node.links("_pdfList")) and not node.number("_recursive", 0)
    return has_all or bool(node.number("_allExtendable", 0))


def _sum_of_pdfs(call: Call) -> Expr:
    sizes = _sizes(call)
    whole = total(sizes) if has_yields(call.node) or call.label("_refCoefRangeName") else _ONE
    terms = zip(sizes, call.node.links("_pdfList"), strict=True)
    return total([size / whole * _density(call, pdf) for size, pdf in terms])


def _sum_of_functions(call: Call, of: Callable[[Node], Expr]) -> Expr:
    terms = call.node.links("_funcList")
    return total([size * of(term) for size, term in zip(coefficients(call, len(terms)), terms, strict=True)])


def _real_sum(call: Call) -> Expr:
    """Return a sum of terms that are not normalised one by one, and may be negative."""
    value = _sum_of_functions(call, lambda term: call.translator.of(term, call.places))
    return ex.maximum(value, 0.0) if call.node.number("_doFloor", 0) else value


def _real_sum_events(call: Call) -> Expr | None:
    node, translator = call.node, call.translator
    if not node.number("_extended", 0):
        return None
    return translator.integral(node, call.places, call.over) * translator.volume(
        call.over - translator.dependence(node)
    )


def _factors(call: Call) -> list[tuple[Node, frozenset[str], bool]]:
    """Return each factor of a RooProdPdf, the observables of which it is a density, and whether it is conditional."""
    factors, sets = [], call.node.get("_pdfNSetList", tuple, ())
    for position, pdf in enumerate(call.node.links("_pdfList")):
        own = call.over & call.translator.dependence(pdf)
        over, given = own, sets[position] if position < len(sets) else None
        if isinstance(given, Node) and (named := {node.name for node in given.links("_list")}):
            over = own - named if given.name == "cset" else own & named
        factors.append((pdf, over, over != own))
    return factors


def _product_of_pdfs(call: Call) -> Expr:
    translator = call.translator
    values = [
        (translator.of if is_conditional else translator.value)(pdf, call.places, over)
        for pdf, over, is_conditional in _factors(call)
        if translator.dependence(pdf) or not call.over  # a constraint is no part of the density
    ]
    return ex.product(values)


def _product_area(call: Call) -> Expr | None:
    """Return the product of the factors' integrals, if each observable belongs to one factor."""
    translator = call.translator
    factors = [factor for factor in _factors(call) if translator.dependence(factor[0])]
    if sorted(name for _, over, _ in factors for name in over) != sorted(call.over):
        return None
    if all(is_conditional for _, _, is_conditional in factors):
        return None
    areas = [translator.integral(pdf, call.places, over) for pdf, over, is_conditional in factors if not is_conditional]
    return ex.product(areas)


def _product_events(call: Call) -> Expr | None:
    counts = (call.translator.events(pdf) for pdf in call.node.links("_pdfList") if call.translator.dependence(pdf))
    return next((count for count in counts if count is not None), None)


def _same_as(member: str, events: Callable[[Call], Expr | None] | None = None) -> Definition:
    return Definition(
        lambda call: call.translator.value(call.node.link(member), call.places, call.over),
        lambda call: call.translator.integral(call.node.link(member), call.places, call.over),
        events,
    )


def _extended_events(call: Call) -> Expr:
    pdf = call.node.link("_pdf")
    inner = call.translator.events(pdf)
    return call.one("_n") / share_in_range(call, pdf, call.label("_rangeName")) * (_ONE if inner is None else inner)


def _discrete(node: Node) -> Discrete:
    """Return what each choice of a RooMultiPdf adds to -ln L: by default 1/2 for each parameter (arXiv:1408.6865)."""
    pdfs, counts = node.links("c"), [count.value for count in node.links("corr") if isinstance(count, Variable)]
    if len(counts) != len(pdfs):
        raise InputError(f"{node} does not have a penalty for each of its pdfs. Make it again.")
    return Discrete(tuple(node.number("cFactor", 0.5) * count for count in counts), tuple(pdf.name for pdf in pdfs))


def choices(pdfs: Iterable[Node]) -> dict[str, Discrete]:
    """Return the choices by category. The penalties of all the RooMultiPdfs that share one add up."""
    found: dict[str, Discrete] = {}
    for node in (node for pdf in pdfs for node in walk([pdf]) if node.kind == "RooMultiPdf"):
        name, own = node.link("x").name, _discrete(node)
        if earlier := found.get(name):
            if len(earlier.labels) != len(own.labels):
                raise InputError(f"{node} has {len(own.labels)} pdfs, but {name} has {len(earlier.labels)} elsewhere.")
            own = Discrete(tuple(map(add, earlier.penalties, own.penalties)), earlier.labels)
        found[name] = own
    return found


def _choice(of: Callable[[Call, Node], Expr]) -> Callable[[Call], Expr]:
    def chosen(call: Call) -> Expr:
        options = [partial(of, call, pdf) for pdf in call.node.links("c")]
        return call.translator.choice(call.node.get("x", Category), options, _discrete(call.node))

    return chosen


def _choice_area(call: Call, pdf: Node) -> Expr:
    translator = call.translator
    return translator.integral(pdf, call.places, call.over) * translator.volume(call.over - translator.dependence(pdf))


def _vertical_morph(call: Call, of: Callable[[Node], Expr]) -> Expr:
    """Return Combine's morph of pdfs that are not normalised: a parabola within ±w, and straight lines beyond.

    The pdfs come in the order nominal, up, down, up, down...
    """
    nominal, *varied = map(of, call.node.links("_funcList"))
    shifts, width = call.each("_coefList"), call.node.number("_quadraticRegion")
    if len(varied) != 2 * len(shifts):
        raise InputError("it needs two pdfs for each parameter. Make it again.")
    value = nominal
    for x, up, down in zip(shifts, varied[::2], varied[1::2], strict=True):
        bend = ex.where(abs(x) < width, x * x / width, abs(x))
        value = value + (bend + x) / 2 * (up - nominal) + (bend - x) / 2 * (down - nominal)
    return value


def _morphed(call: Call) -> Expr:
    if call.node.number("_quadraticAlgo"):
        raise InputError("only the plain `shape` morphs pdfs. Write shape on its line, or give histograms.")
    return ex.maximum(_vertical_morph(call, lambda pdf: call.translator.of(pdf, call.places)), 1e-15)


def _morphed_area(call: Call) -> Expr | None:
    pdfs = call.node.links("_funcList")
    if any(part.kind == "RooAddPdf" for part in walk(pdfs)):  # their terms are not normalised either
        return None
    return _vertical_morph(call, lambda pdf: call.translator.integral(pdf, call.places, call.over))


CLASSES = {
    "RooAddPdf": Definition(
        _sum_of_pdfs, lambda _: _ONE, lambda call: total(_sizes(call)) if has_yields(call.node) else None
    ),
    "RooRealSumPdf": Definition(_real_sum, events=_real_sum_events),
    "RooRealSumFunc": function(_real_sum),
    "RooProdPdf": Definition(_product_of_pdfs, _product_area, _product_events),
    "RooEffProd": Definition(
        lambda call: call.one("_eff") * call.translator.value(call.node.link("_pdf"), call.places, call.over)
    ),
    "RooExtendPdf": _same_as("_pdf", _extended_events),
    "RooWrapperPdf": _same_as("_func"),
    "RooMultiPdf": Definition(
        _choice(lambda call, pdf: call.translator.value(pdf, call.places, call.over)), _choice(_choice_area)
    ),
    "VerticalInterpPdf": Definition(_morphed, _morphed_area),
}
