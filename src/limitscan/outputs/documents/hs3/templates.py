"""What the kernels compute for a sample, as expressions: for the parts that HistFactory has no modifier for."""

from math import exp, pi, sqrt

import numpy as np

from limitscan.likelihood.kernels.interpolation import CLIP_WIDTH, WALL
from limitscan.likelihood.kernels.peaks import FIRST_U, LEAST_U, LOG_STEP
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.spec import Peak, Sample


def template(sample: Sample) -> Expr:
    """Return a sample's yields before its normalisation."""
    yields = sample.yields
    if sample.shape:
        return yields * ex.from_program(sample.shape)
    if sample.peak:
        return yields * _peak(sample.peak)
    moved = ex.morph_sum(sample.morphs) if sample.morphs else ex.constant(0.0)
    value = yields * ex.exp(moved) if sample.link == "log" else yields + moved
    if sample.link == "clipped":
        u = ex.minimum(value / np.where(yields > 0, CLIP_WIDTH * yields, WALL), 1.0)
        value = ex.maximum(value, 0.0) * u * (2 - u)
    return value * (yields.sum() / ex.dot(value, 1.0)) if sample.normalised else value


def _standard(peak: Peak, z: Expr) -> tuple[Expr, Expr]:
    """Return the integral up to z, and the density, of the peak at 0 with width 1."""
    if peak.shape == "breit_wigner":
        return ex.atan(2 * z) / pi, 1 / (z * z + 0.25) / (2 * pi)
    area, height = sqrt(pi / 2) * ex.erf(z / sqrt(2)), ex.exp(-0.5 * z * z)
    if peak.shape != "crystal_ball":
        return area / sqrt(2 * pi), height / sqrt(2 * pi)
    *tails, below, whole = peak.constants
    for sign, alpha, n in ((-1, *tails[:2]), (1, *tails[2:])):
        if alpha < np.inf:
            distance = n / alpha - alpha + ex.maximum(sign * z, alpha)
            tail, is_beyond = exp(-alpha * alpha / 2) * (n / alpha / distance) ** n, sign * z > alpha
            area = ex.where(is_beyond, (1 + sign) / 2 * whole - below - sign * tail * distance / (n - 1), area)
            height = ex.where(is_beyond, tail, height)
    return area / whole, height / whole


def _peak(peak: Peak) -> Expr:
    position, width = ex.named(peak.position), ex.named(peak.width)
    if peak.shape != "voigt":
        return _in_rows(peak, position, width)
    half, total, u = peak.constants[0] / 2, ex.constant(0.0), FIRST_U
    while u > LEAST_U * half / (half + peak.high.max() - peak.low.min()):  # the kernel's sum of Gaussians
        weight = 2 * LOG_STEP / sqrt(2 * pi) * u * exp(-u * u / 2)
        total, u = (
            total + weight * _in_rows(peak, position, ex.sqrt(width * width + (half / u) ** 2)),
            u * exp(-LOG_STEP),
        )
    return total


def _in_rows(peak: Peak, position: Expr, width: Expr) -> Expr:
    area, height = _standard(peak, (peak.low - position) / width)
    if (peak.low == peak.high).all():  # the rows of a channel are all points or all bins
        return height / width
    return _standard(peak, (peak.high - position) / width)[0] - area
