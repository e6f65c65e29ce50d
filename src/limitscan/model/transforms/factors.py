"""Processes whose yields follow formulas in parameters: signal strengths, couplings and EFT coefficients."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.model.formula import Expression, as_formula, evaluate, names_in
from limitscan.model.reproducible import least_squares
from limitscan.model.spec import MU, SIGNAL, SQRT_MU, Formula, Model, Sample
from limitscan.model.transforms.rename import REMEMBERED_SAMPLES

_SINGULAR = 1e-9  # the least singular value of a basis, relative to the largest


@lru_cache(REMEMBERED_SAMPLES)
def _rescaled(sample: Sample, added: tuple[str, ...], dropped: tuple[str, ...]) -> Sample:
    return replace(sample, scales=(*(name for name in sample.scales if name not in dropped), *added))


def with_factors(model: Model, factors: Mapping[str, tuple[str, Expression]], *, replace_mu: bool) -> Model:
    """Return the model with processes multiplied by formulas. Each comes with the name that it is to have."""
    formulas = dict(model.formulas)

    def scaled(sample: Sample) -> Sample:
        if sample.name not in factors:
            return sample
        name, expression = factors[sample.name]
        if not isinstance(expression, str):
            formulas[name] = as_formula(expression)
        added: tuple[str, ...] = (expression if isinstance(expression, str) else name,)
        if replace_mu and sample.is_signal and names_in(expression):
            formulas[SIGNAL], added = as_formula(1.0), (*added, SIGNAL)
        return _rescaled(sample, added, (MU, SQRT_MU) * replace_mu)

    channels = tuple(replace(channel, samples=tuple(map(scaled, channel.samples))) for channel in model.channels)
    return replace(model, channels=channels, formulas=formulas)


def basis_weights(terms: Sequence[Expression], points: Sequence[Mapping[str, float]]) -> list[Expression]:
    """Return the weight of each simulated sample, for a yield that is a sum of `terms` with unknown coefficients.

    With M[j, k] the term k at the parameters of sample j, the weights are w_j = sum_k term_k (M^-1)[k, j], as in
    ATL-PHYS-PUB-2015-047. More samples than terms are fitted by least squares.
    """
    matrix = np.array([[evaluate(term, point) for term in terms] for point in points], float)
    if len(points) < len(terms):
        raise InputError(f"{len(terms)} terms need as many samples, but there are {len(points)}. List the `terms`.")
    if not np.isfinite(matrix).all():
        raise InputError("a term is not finite at the parameters of a sample.")
    singular = np.linalg.svd(matrix / np.maximum(np.abs(matrix).max(axis=0), 1e-300), compute_uv=False)
    if singular[-1] < _SINGULAR * singular[0]:
        raise InputError("these samples cannot tell the terms apart. Simulate one at other values of the parameters.")

    def weight(unit: np.ndarray) -> Expression:
        parts = (Formula("mul", pair) for pair in zip(least_squares(matrix, unit).tolist(), terms, strict=True))
        return reduce(lambda total, part: Formula("add", (total, part)), parts)

    return list(map(weight, np.eye(len(points))))
