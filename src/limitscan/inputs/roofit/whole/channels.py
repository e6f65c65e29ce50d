"""One channel's pdf and data, as rows and samples."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.config.caps import MAX_GRAPH_DEPTH, MAX_PARAMETERS
from limitscan.errors import InputError
from limitscan.inputs.roofit.classes.sums import has_yields
from limitscan.inputs.roofit.graph import Dataset, Node, Variable
from limitscan.inputs.roofit.pdfs.rows import Rows, binned, unbinned
from limitscan.inputs.roofit.whole import combine
from limitscan.inputs.roofit.whole.constraints import measurement
from limitscan.inputs.roofit.whole.templates import Built, template
from limitscan.inputs.roofit.whole.terms import STEPS, Expander, Scope, Term, times
from limitscan.model import expressions as ex
from limitscan.model.spec import Array, Channel, Parameter, PerBin, Sample

_PREFIXES = ("L_x_", "n_exp_final_", "n_exp_", "shapeSig_", "shapeBkg_")
_SUFFIXES = ("_shapes", "_overallSyst_x_HistSyst", "_overallSyst_x_Exp", "_overallSyst_x_StatUncert")
_ON_CENTRE = 1e-4  # of a bin's width


class Part(NamedTuple):
    """A term of a channel. It multiplies `pdf`, if it has one, and is otherwise a density of events itself."""

    name: str
    term: Term
    pdf: Node | None = None


def sample_name(node: Node, channel: str) -> str:
    name = node.name.partition("_proc_")[2] or node.name
    for affix in (*_PREFIXES, *_SUFFIXES, f"_{channel}"):
        name = name.removeprefix(affix).removesuffix(affix)
    return combine.process_name(node) or name or node.name


def counted(name: str, pdf: Node, scope: Scope, observables: Sequence[Variable], observed: float | None) -> Channel:
    """Return the channel of one row for a Poisson or Gaussian whose `x` is the observable."""
    expander = Expander(scope, scope.translator(observables))
    members = {"x": Variable("", observed or 0.0, is_constant=True), "mean": Variable("", 1.0, is_constant=True)}
    kept = {member: pdf.members.get(member) for member in ("sigma", "_noRounding")}
    found = measurement(Node(pdf.name, pdf.kind, kept | members), scope)
    mean = pdf.link("mean")
    if found is None or any(term.shapes for term in expander.terms(mean)):
        raise InputError(f"{pdf} must have a count of at least 0 or a constant width, and no observable in its mean.")
    parts = mean.links("_set") if mean.kind == "RooAddition" else (mean,)
    samples = [t.on(Sample(sample_name(p, name), np.array([t.size]))) for p in parts for t in expander.terms(p)]
    sigmas = None if found.sigma is None else np.array([found.sigma])
    return Channel(name, None if observed is None else np.array([found.measured], float), tuple(samples), sigmas=sigmas)


class ChannelBuilder:
    """`observables` have the ranges and bins that the pdf knows. Of blinded data, only the form is looked at."""

    def __init__(self, name: str, pdf: Node, observables: Sequence[Variable], data: Dataset, scope: Scope) -> None:
        self.name, self.pdf, self.data, self.scope = name, pdf, data, scope
        self.observables = _own_axes(observables, data.variables) if data.is_binned else list(observables)
        self.translator = scope.translator(self.observables)
        self.expander = Expander(scope, self.translator)

    def built(self, *, is_blind: bool, is_partly_blind: bool, averages: bool) -> tuple[Channel, list[Built]]:
        parts = self._parts(self.pdf, 0)
        if parts is None:
            parts = self._with_free_total(is_blind or is_partly_blind)
        rows = self._rows(parts, is_blind, averages)
        built: list[Built] = []
        per_bin: list[PerBin] = []
        for name, term, pdf in parts:
            if pdf and pdf.kind == combine.PDF:
                built.append(Built(combine.morphed_pdf(pdf, term, rows.observables[0], self.scope)))
            elif pdf:
                self.scope.pdfs[pdf] = None
                built.append(Built(term.on(rows.sample(name, self.translator, pdf, term.size))))
            elif rows.blank.weights is not None:
                density = Node(name, "RooProduct", {"_compRSet": term.shapes})
                built.append(Built(term.on(rows.sample(name, self.translator, density, term.size, as_it_is=True))))
            elif len(term.shapes) == 1 and term.shapes[0].kind in combine.SUMS:
                whole = Term(term.size, term.scales, term.factors, term.log_factors)
                samples, own = combine.with_statistics(term.shapes[0], whole, rows.observables[0], self.expander)
                per_bin += (replace(p, samples=tuple(len(built) + k for k in p.samples)) for p in own)
                built += map(Built, samples)
            else:
                built.append(template(name, term, rows, self.scope, self.translator))
        channel = rows.channel(self.name, [part.sample for part in built])
        return replace(channel, per_bin=tuple(per_bin)), built

    def _parts(self, pdf: Node, depth: int) -> list[Part] | None:
        """Return the terms of an extended pdf, or None for one that is not."""
        if depth > MAX_GRAPH_DEPTH:
            raise InputError(f"{pdf} is nested deeper than the limit of {MAX_GRAPH_DEPTH}.")
        is_sum = _is_plain_sum(pdf) and has_yields(pdf)
        if pdf.kind == "RooRealSumPdf" and pdf.number("_extended", 0) and not pdf.number("_doFloor", 0):
            return list(self._terms(pdf, "_funcList"))
        if is_sum and len(pdf.links("_coefList")) == len(pdf.links("_pdfList")):
            return list(self._terms(pdf, "_pdfList"))
        if is_sum:
            parts: list[Part] = []
            for inner in pdf.links("_pdfList"):
                if (own := self._parts(inner, depth + 1)) is None or len(parts) > MAX_PARAMETERS:
                    raise InputError(f"{pdf} has no coefficients, so its terms must be extended. Make it again.")
                parts += own
            return parts
        if (events := self.translator.events(pdf)) is None:
            return None
        return [Part(sample_name(pdf, self.name), term, pdf) for term in self.scope.split(events, f"{pdf.name}_events")]

    def _terms(self, pdf: Node, member: str) -> Iterator[Part]:
        """Yield a sum's terms. If the last coefficient is left out, it is what the others leave of 1."""
        nodes, given = pdf.links(member), pdf.links("_coefList")
        sizes = [self.expander.terms(coefficient) for coefficient in given]
        if len(nodes) == len(given) + 1:
            rest = ex.total([1.0, *(-self.translator.scalar(coefficient) for coefficient in given)])
            sizes.append(self.scope.split(rest, f"{pdf.name}_rest"))
        if len(sizes) != len(nodes) or not nodes:
            raise InputError(f"{pdf} has {len(nodes)} terms, but {len(given)} coefficients. Make it again.")
        for node, terms in zip(nodes, sizes, strict=True):
            name = sample_name(node, self.name)
            if member == "_funcList":
                yield from (Part(name, term) for term in times(terms, self.expander.terms(node)))
            elif any(term.shapes for term in terms):
                raise InputError(f"a coefficient of {pdf} depends on an observable. Write it as a RooRealSumPdf.")
            else:
                yield from (Part(name, term, node) for term in terms)

    def _with_free_total(self, is_blind: bool) -> list[Part]:
        """Return a pdf that is not extended, times a free number of events. Profiled, that gives its own likelihood."""
        if is_blind:
            raise InputError(
                f"{self.pdf} is not extended, so without all its data nothing says how many events to expect."
            )
        total, name = max(float(self.data.weights.sum()), 1.0), f"{self.name}_events"
        self.scope.parameters[name] = Parameter(total, low=0.0)
        parts = [Part(sample_name(self.pdf, self.name), Term(), self.pdf)]
        if _is_plain_sum(self.pdf):
            parts = list(self._terms(self.pdf, "_pdfList"))
        return [part._replace(term=part.term * Term(scales=(name,))) for part in parts]

    def _rows(self, parts: Sequence[Part], is_blind: bool, averages: bool) -> Rows:
        shapes = [node for part in parts for node in ((part.pdf,) if part.pdf else part.term.shapes)]
        axes = self._bins(shapes)
        if axes is not None:
            return binned(
                axes, None if is_blind else _counts(self.data, axes), averages=averages and any(p.pdf for p in parts)
            )
        pdfs = [(self.translator, node) for node in dict.fromkeys(shapes)] or [(self.translator, self.pdf)]
        return unbinned(self.observables, None if is_blind else self.data, pdfs)

    def _bins(self, shapes: Sequence[Node]) -> Sequence[Variable] | None:
        """Return the bins of the data or else of the templates, or None if the likelihood is unbinned."""
        of_combine = [node for node in shapes if node.kind in (combine.PDF, *combine.SUMS)]
        if of_combine and len(self.observables) == 1:
            return [combine.axis(of_combine)]
        if self.data.is_binned:
            return self.observables
        nominals = (node.link("_nominal") if node.kind == "PiecewiseInterpolation" else node for node in shapes)
        histograms = [node for node in nominals if node.kind == "RooHistFunc"]
        is_stepped = all(node.kind in STEPS for node in shapes) and not any(h.number("_intOrder") for h in histograms)
        if is_stepped or "BinnedLikelihood" in self.pdf.attributes:
            every = [_own_axes(self.observables, node.dataset("_dataHist").variables) for node in histograms]
            if len({tuple(x.edges.tobytes() for x in axes) for axes in every}) <= 1:
                return every[0] if every else self.observables
        were_events = "forceGenUnbinned" in self.pdf.attributes  # in the card, as Combine notes
        return self.observables if not were_events and _is_on_centres(self.data, self.observables) else None


def _is_plain_sum(pdf: Node) -> bool:
    """Return whether a pdf is a sum whose coefficients refer to the whole range."""
    return pdf.kind == "RooAddPdf" and not pdf.members.get("_refCoefRangeName")


def _own_axes(observables: Sequence[Variable], copies: Sequence[Node]) -> list[Variable]:
    """Return the observables with the order and the bins of a histogram's copies of them."""
    names = {x.name for x in observables}
    own = {copy.name: copy for copy in copies if isinstance(copy, Variable) and copy.name in names}
    return [*own.values(), *(x for x in observables if x.name not in own)]


def _is_on_centres(data: Dataset, observables: Sequence[Variable]) -> bool:
    """Return whether events are really a histogram, as they become when channels' data are joined."""
    n_bins = np.prod([float(x.binning.n_bins) for x in observables])
    if not len(data.weights) or (len(data.weights) != n_bins and (data.weights == 1).all()):
        return False
    for x in observables:
        column, edges = data.columns[x.name], x.edges
        cell = edges[1:-1].searchsorted(column)
        if (np.abs(column - (edges[cell] + edges[cell + 1]) / 2) > _ON_CENTRE * np.diff(edges)[cell]).any():
            return False
    return True


def _counts(data: Dataset, axes: Sequence[Variable]) -> Array:
    columns = [data.columns[x.name] for x in axes]
    if not np.isfinite([*columns, data.weights]).all():
        raise InputError(f"the data {data.name} hold a value that is no number. Fill them again.")
    return np.histogramdd(columns, [x.edges for x in axes], weights=data.weights)[0].ravel()
