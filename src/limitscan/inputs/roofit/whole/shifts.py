"""Combine's `autoMCStats` as a format without a word for it holds them: a pull times errors added in quadrature."""

from collections.abc import Hashable, Sequence

import numpy as np

from limitscan.inputs.roofit.graph import Node, walk
from limitscan.inputs.roofit.pdfs.rows import Rows
from limitscan.inputs.roofit.whole.terms import Expander, Term, summands
from limitscan.model.spec import Array, Factors, Gaussian, Parameter, PerBin, Sample

Errors = tuple[Sample, ...]  # each has an error for its yields, and the normalisation that multiplies it

_NEGLIGIBLE = 1e-20  # a variance that only keeps the root away from 0


def in_quadrature(node: Node, rows: Rows, expander: Expander) -> Errors:
    """Return the errors whose squares a formula sums under a root, or nothing if it has another form."""
    translator = expander.translator
    root = translator.of(node, rows.cells)
    if isinstance(root.step, str) or root.step.operation != "sqrt":
        return ()
    below = walk([node], lambda part: part.inputs if part.kind == "RooFormulaVar" else ())
    products = {translator.of(part, rows.cells): part for part in below if part.kind == "RooProduct"}
    errors, ones = [], np.ones(len(rows.volumes))
    for square in summands(root.arguments[0]):
        if square.value is not None and square.value.min() >= 0:
            errors += [Sample("", np.sqrt(square.value) * ones)] if square.value.max() > _NEGLIGIBLE else []
            continue
        if isinstance(square.step, str) or square.step.operation != "mul" or len(set(square.arguments)) != 1:
            return ()
        terms: list[Term] = expander.terms(products[square.arguments[0]]) if square.arguments[0] in products else []
        values = [translator.of(shape, rows.cells).value for term in terms for shape in term.shapes]
        tables = [value * ones for value in values if value is not None]
        if len(terms) != 1 or len(tables) < len(values):
            return ()
        errors.append(terms[0].on(Sample("", terms[0].size * np.prod([ones, *tables], axis=0))))
    return tuple(errors)


def _normalisation(sample: Sample) -> Hashable:
    def listed(factors: Factors | None) -> Hashable:
        return factors and tuple(sorted(zip(factors.names, factors.up.round(12), factors.down.round(12), strict=True)))

    return tuple(sorted(sample.scales)), listed(sample.factors), listed(sample.log_factors)


def as_shift(
    name: str, pulls: Sequence[Parameter | None], errors: Errors, size: Array, samples: dict[int, Sample]
) -> PerBin | None:
    """Return `size` times the pulls and errors as per-bin parameters, if each error follows one of the samples."""
    kinds = {(pull.init, pull.fixed, pull.constraint, pull.low, pull.high) for pull in pulls if pull}
    places = {_normalisation(sample): position for position, sample in samples.items()}
    if len(kinds) != 1 or (kind := kinds.pop())[:3] != (0, False, Gaussian()):
        return None
    acts = np.array([pull is not None for pull in pulls])
    if not all(_normalisation(error) in places for error in errors) or (size < 0).any() or size[~acts].any():
        return None
    variances: dict[int, Array] = {}
    for error in errors:
        position = places[_normalisation(error)]
        variances[position] = variances.get(position, 0) + error.yields * error.yields
    positions = tuple(sorted(variances))
    return PerBin(name, "shift", positions, 1.0 * acts, np.sqrt([variances[k] for k in positions]) * size, *kind[3:])
