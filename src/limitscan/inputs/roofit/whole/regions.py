"""A pdf taken apart into the pdfs of its channels, and its constraints."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Category, Dataset, Node, Variable, walk
from limitscan.inputs.roofit.whole.constraints import GAUSSIANS, MEASURING, POISSONS

_SIMULTANEOUS = ("RooSimultaneous", "RooSimultaneousOpt")


class Region(NamedTuple):
    """A channel's pdf, its observables and its data. It `is_one_number` if it is a single count or measurement."""

    name: str
    pdf: Node
    observables: list[Variable]
    data: Dataset
    is_one_number: bool = False


def factors_of(pdf: Node) -> Iterator[Node]:
    """Yield the pdfs in products of products."""
    nodes = walk([pdf], lambda node: node.links("_pdfList") if node.kind == "RooProdPdf" else ())
    return (node for node in nodes if node.kind != "RooProdPdf")


def _below(top: Node) -> Iterator[Node]:
    """Yield a node and what it is computed from, but for HistFactory's variations, which are many and bring no news."""
    return walk([top], lambda node: (node.link("_nominal"),) if node.kind == "PiecewiseInterpolation" else node.inputs)


class Factorised:
    """The `regions` of a pdf and its `constraints`. `measured` holds the values of the global observables."""

    def __init__(self, pdf: Node, data: Dataset, measured: Mapping[str, float]) -> None:
        self.regions: list[Region] = []
        self.constraints: dict[Node, None] = {}
        self.measured = dict(measured)
        self._categories = {x.name for x in data.variables if isinstance(x, Category)}
        pending, split = [("", pdf, data)], set()
        for label, node, rows in pending:
            factors = list(factors_of(node))
            if simultaneous := next((factor for factor in factors if factor.kind in _SIMULTANEOUS), None):
                if simultaneous in split:
                    raise InputError(f"{simultaneous} is a part of itself, or is used twice. Make it again.")
                split.add(simultaneous)
                pending += self._states(label, simultaneous, rows)
                factors.remove(simultaneous)
            if not simultaneous or factors:
                self._add(label, node, factors, rows, beside=simultaneous)

    def _states(self, outer: str, pdf: Node, data: Dataset) -> Iterator[tuple[str, Node, Dataset]]:
        category = pdf.get("_indexCat", Category)
        masks = dict(zip(category.states, pdf.links("_channelMasks", ()), strict=False))
        self.constraints |= {part: None for extra in pdf.links("_extraConstraints", ()) for part in factors_of(extra)}
        for label, part in pdf.get("_pdfProxyList", dict).items():
            if not isinstance(part, Node):
                raise InputError(f"{pdf} has no pdf for {label}. Make it again.")
            if not getattr(masks.get(label), "value", 0):
                yield f"{outer}_{label}" if outer else label, part, data.part(category, label)

    def _observables(self, pdf: Node, data: Dataset) -> list[Variable]:
        """Return those that a pdf depends on. Before ROOT 6.26, HistFactory kept the bins' widths among the data."""
        found = (
            {} if pdf in self.constraints else {x.name: x for x in _below(pdf) if isinstance(x, Variable | Category)}
        )
        for name in self._categories.intersection(found):
            raise InputError(f"{pdf} depends on the category {name} of the data. Split it into a RooSimultaneous.")
        names = (x.name for x in data.variables if x.name not in self.measured and not x.name.startswith("binWidth_"))
        return [x for name in names if isinstance(x := found.get(name), Variable)]

    def _add(self, label: str, pdf: Node, factors: list[Node], data: Dataset, beside: Node | None) -> None:
        used = {factor: self._observables(factor, data) for factor in factors}
        main = [factor for factor in factors if used[factor]]
        self.constraints |= {factor: None for factor in factors if not used[factor]}
        if main and beside:
            raise InputError(f"{main[0]} multiplies all of {beside}. Multiply each of its channels by it.")
        counts = [
            factor for factor in main if factor.kind in POISSONS + GAUSSIANS and used[factor] == [factor.link("x")]
        ]
        if main and all(factor.kind in MEASURING for factor in main) and _is_one_row(data):
            for factor in counts:
                name = label if label and len(counts) == 1 else factor.name.removeprefix("pdf_bin")
                self.regions.append(Region(name, factor, used[factor], data, is_one_number=True))
            for factor in (factor for factor in main if factor not in counts):  # auxiliary measurements in the data
                self.constraints[factor] = None
                self.measured |= {x.name: float(data.columns[x.name][0]) for x in used[factor]}
        elif main:
            whole = main[0] if len(main) == 1 else pdf
            observables = self._observables(whole, data)
            if len(main) == 1:
                _check_not_conditional(pdf, whole, observables)
            self.regions.append(Region(label or pdf.name, whole, observables, data))
            # RooFit also takes the constraints that multiply one term of a sum.
            products = (node for factor in main for node in _below(factor) if node.kind == "RooProdPdf")
            inner = (factor for product in products for factor in factors_of(product))
            self.constraints |= {factor: None for factor in inner if not self._observables(factor, data)}


def _is_one_row(data: Dataset) -> bool:
    return not data.is_binned and data.weights.tolist() == [1]


def _check_not_conditional(product: Node, pdf: Node, observables: list[Variable]) -> None:
    """A product keeps for each factor the observables of which it is a density (`nset`), or is not (`cset`)."""
    for factor, given in zip(product.links("_pdfList", ()), product.get("_pdfNSetList", tuple, ()), strict=False):
        if factor is pdf and isinstance(given, Node) and (names := {x.name for x in given.links("_list")}):
            for x in (x for x in observables if (x.name in names) == (given.name == "cset")):
                raise InputError(f"{pdf} is conditional on {x.name}, but Asimov data need its pdf. Multiply that in.")
