"""A column whose shape is a pdf, to a `Sample`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.inputs.channels.datacard import templates
from limitscan.inputs.channels.datacard.samples import (
    FROM_HISTOGRAM,
    Recipe,
    log_factors,
    plain_effects,
    scale_of,
    shape_entries,
    variations_of,
)
from limitscan.inputs.channels.datacard.shapes import Source
from limitscan.inputs.channels.datacard.workspaces.scope import Scope
from limitscan.inputs.roofit.classes.histograms import TEMPLATE
from limitscan.inputs.roofit.graph import Node, Variable
from limitscan.inputs.roofit.pdfs.rows import Rows
from limitscan.inputs.roofit.pdfs.translator import Translator
from limitscan.model import expressions as ex
from limitscan.model.spec import Formula, Sample

_PARAMETRIC_HIST = "RooParametricHist"


class Process(NamedTuple):
    """A column with a pdf. `varied` are the pdfs of its shape systematics: up, down, up, down..."""

    recipe: Recipe
    source: Source
    pdf: Node
    norm: Node | None
    varied: tuple[Node, ...]

    @property
    def nodes(self) -> list[Node]:
        return [self.pdf, *self.varied, *filter(None, [self.norm])]


def process_of(recipe: Recipe, source: Source, pdf: Node) -> Process:
    if recipe.rate == FROM_HISTOGRAM:
        raise InputError(f"{source} is a pdf, which has no sum for the rate -1. Give its rate, or 1 with a NAME_norm.")
    if pdf.kind == "RooExtendPdf":
        raise InputError(f"{source} is a RooExtendPdf. Name the pdf inside it, and call its yield NAME_norm.")
    entries = () if pdf.kind == _PARAMETRIC_HIST else shape_entries(recipe, source)
    varied = [source.found(entry.template + direction) for entry in entries for direction in ("Up", "Down")]
    pdfs = tuple(node for node in varied if isinstance(node, Node))
    if len(pdfs) < len(varied):
        raise InputError(f"{source} is a pdf, so its variations must be pdfs too.")
    return Process(recipe, source, pdf, source.norm(), pdfs)


@dataclass(frozen=True, eq=False)
class Density:
    """A pdf that is ready for any rows. `sample` is all of its sample but the shape, with the rate as its yield."""

    translator: Translator
    pdf: Node
    sample: Sample
    formulas: dict[str, Formula]
    is_whole: bool = False  # whether the pdf's own integral is its norm

    def on(self, rows: Rows) -> Sample:
        placed = rows.sample("", self.translator, self.pdf, self.sample.yields.item(), as_it_is=self.is_whole)
        return replace(self.sample, yields=placed.yields, shape=placed.shape)


def density_of(process: Process, observables: Sequence[Variable], scope: Scope) -> Density:
    recipe, source, pdf, norm, _ = process
    meanings = scope.meanings(process.nodes, {x.name for x in observables})
    entries = shape_entries(recipe, source)
    shifts = tuple(Variable(f"<shift {k}>", 0.0) for k in range(len(entries)))
    meanings |= {
        shift.name: scale_of(e, source) * scope.meaning(e.parameter) for shift, e in zip(shifts, entries, strict=True)
    }
    translator, effects = Translator(observables, meanings, dict(scope.parameters)), plain_effects(recipe, source)
    width = min([1.0, *(scale_of(entry, source) for entry in entries)])
    members: dict[str, Any]
    if entries and pdf.kind == _PARAMETRIC_HIST:
        nominal = np.array([scope.start(translator.scalar(content)) for content in pdf.links("pars")])
        variations = variations_of(entries, source, len(nominal))
        effects += templates.effects_on_total(nominal, variations)
        members = {name: pdf.members[name] for name in ("x", "pars", "bins")} | {
            "_diffs": tuple((variations.up - variations.down).T),
            "_sums": tuple((variations.up + variations.down - 2 * nominal).T),
        }
        pdf = Node(pdf.name, pdf.kind, members | {"_coeffList": shifts, "_smoothRegion": width})
    elif entries:
        is_logarithmic = any(entry.kind.startswith("shapeN") for entry in entries)
        members = {"_funcList": (pdf, *process.varied), "_coefList": shifts, "_quadraticAlgo": -is_logarithmic}
        pdf = Node(pdf.name, "VerticalInterpPdf", members | {"_quadraticRegion": width})
    _check_not_extended(process, translator, scope)
    is_whole = _is_sum_of_bins(norm, pdf, observables)
    rate = np.array([recipe.control[1] if recipe.control else recipe.rate])
    sample = Sample(recipe.process, rate, recipe.scales, log_factors=log_factors(effects))
    formulas: dict[str, Formula] = {}
    if norm is not None and not is_whole:
        translator.check_is_scalar(norm)
        sample, formulas = with_norm(sample, norm, source.channel, scope)
    return Density(translator, pdf, sample, formulas, is_whole)


def with_norm(sample: Sample, norm: Node, channel: str, scope: Scope) -> tuple[Sample, dict[str, Formula]]:
    """Return a sample times a function, and the formula that it then needs."""
    factor = Translator((), scope.meanings([norm]), scope.parameters).scalar(norm)
    if not np.isfinite(scope.start(factor)):
        raise InputError(f"{norm} is not a finite number where its parameters start. Move them.")
    if factor.value is not None and sample.morphs is None:
        return replace(sample, yields=sample.yields * factor.value), {}
    if isinstance(factor.step, str):
        return replace(sample, scales=(*sample.scales, factor.step)), {}
    name = f"{channel}/{sample.name}_norm"
    return replace(sample, scales=(*sample.scales, name)), {name: ex.formula(factor)}


def template_density(
    sample: Sample,
    formulas: dict[str, Formula],
    axes: Sequence[Variable],
    observables: Sequence[Variable],
    scope: Scope,
) -> Density:
    """Return a template in the bins of `axes`, for data that have other bins or none."""
    pdf = Node(sample.name, TEMPLATE, {"sample": sample, "variables": tuple(axes)})
    rest = Sample(sample.name, sample.yields.sum(keepdims=True), sample.scales, log_factors=sample.log_factors)
    return Density(Translator(observables, {}, dict(scope.parameters)), pdf, rest, formulas)


def _check_not_extended(process: Process, translator: Translator, scope: Scope) -> None:
    events = translator.events(process.pdf) if process.pdf.kind == "RooAddPdf" else None
    if events is not None and not abs(scope.start(events) - 1) <= 1e-4:
        raise InputError(
            f"the coefficients of {process.source} add up to {scope.start(events):g}, but only the card's rate and "
            "NAME_norm give a yield. Make them fractions."
        )


def _is_sum_of_bins(norm: Node | None, pdf: Node, observables: Sequence[Variable]) -> bool:
    """Return whether the norm undoes the normalisation. Then each bin is its own formula, and far cheaper to fit."""
    if pdf.kind != _PARAMETRIC_HIST or pdf.links("_coeffList", ()) or norm is None or norm.kind != "RooAddition":
        return False
    edges, x = pdf.array("bins"), observables[0]
    has_its_bins = len(observables) == 1 and len(edges) == len(x.edges) and np.allclose(edges, x.edges, rtol=1e-6)
    return has_its_bins and sorted(map(id, norm.links("_set"))) == sorted(map(id, pdf.links("pars")))
