"""Convolutions: of any two pdfs on a grid, and of an exponential with a resolution in closed form."""

from math import pi, sqrt
from typing import NamedTuple

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.roofit.classes.definition import Call, Definition
from limitscan.inputs.roofit.classes.peaks import bell
from limitscan.inputs.roofit.classes.splines import cubic_spline
from limitscan.inputs.roofit.classes.sums import coefficients
from limitscan.inputs.roofit.graph import Node, Variable
from limitscan.inputs.roofit.pdfs.places import OPAQUE, Places
from limitscan.inputs.roofit.pdfs.variables import tried
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.expressions import total
from limitscan.model.spec import Array, Integers

_STEPS = (64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192)
_TOLERANCE, _AT_PROBES, _WORST = 3e-4, 3e-3, 2e-2  # of the highest value
_MIRROR, _FLAT = 1, 2  # how RooFFTConvPdf fills its margins
_MARGIN = 3  # steps beyond the range, for the interpolation


class _Convolution(NamedTuple):
    """A line shape over the range of `x` and `margin` on either side, as one period, convolved with a resolution."""

    call: Call
    x: Variable
    line: Node
    resolution: Node
    margin: float
    strategy: float = 0

    def on_grid(self, steps: int) -> tuple[Array, Expr]:
        """Return the points of a grid of `steps` a period that cover the range, and the values there."""
        x, translator = self.x, self.call.translator
        step = (x.high - x.low + 2 * self.margin) / steps
        first = int(self.margin / step) - _MARGIN
        wanted = np.arange(first, steps - first)
        points = x.low - self.margin + (np.arange(steps) + 0.5) * step
        inside = np.clip(points, x.low, x.high)
        points = {_MIRROR: 2 * inside - points, _FLAT: inside}.get(int(self.strategy), points)
        over, shifts = frozenset({x.name}), np.arange(steps) - steps // 2
        line, resolution = (
            translator.value(pdf, Places({x.name: ex.constant(at)}), over) + np.zeros(steps)
            for pdf, at in ((self.line, points), (self.resolution, shifts * step))
        )
        repeated = ex.take(line, np.arange(wanted[0] - shifts[-1], wanted[-1] - shifts[0] + 1) % steps)
        return x.low - self.margin + (wanted + 0.5) * step, ex.convolve(repeated, resolution) * step

    @np.errstate(all="ignore")
    def converged(self) -> tuple[Array, Expr]:
        """Return the coarsest grid whose shape the next one confirms."""
        parameters = self.call.translator.parameters
        coarse, error = self.on_grid(_STEPS[0]), np.ones(1)
        at_probes = [tried(coarse[1], parameters)]
        for steps in _STEPS[1:]:
            fine = self.on_grid(steps)
            is_inside = (self.x.low < fine[0]) & (fine[0] < self.x.high)
            at_probes = [at_probes[-1], tried(fine[1], parameters)]
            nearest, weights = _lagrange(coarse[0], fine[0][is_inside])
            shapes = np.stack([(at_probes[0][:, nearest] * weights).sum(axis=1), at_probes[1][:, is_inside]], axis=1)
            shapes = shapes / shapes.sum(axis=2, keepdims=True)
            error = np.abs(shapes[:, 0] - shapes[:, 1]).max(axis=1) / shapes[:, 1].max(axis=1)
            if error[0] < _TOLERANCE and (steps > 1024 or not (error[1:] > _AT_PROBES).any()):
                return coarse
            coarse = fine
        if not error[0] < _WORST:
            raise InputError(
                f"{_STEPS[-1]} steps over the range of {self.x.name} do not resolve it. Narrow the range, or leave out "
                "a part that is much narrower than the other."
            )
        return coarse


def _lagrange(points: Array, at: Array) -> tuple[Integers, Array]:
    """Return the four nearest of some evenly spaced points, and their weights in the cubic through them."""
    position = (at - points[0]) / (points[1] - points[0])
    start = np.clip(np.floor(position).astype(int) - 1, 0, len(points) - 4)
    t = position - start
    weights = [np.prod([(t - j) / (k - j) for j in range(4) if j != k], axis=0) for k in range(4)]
    return start + np.arange(4)[:, None], np.array(weights)


def _convolved(convolution: _Convolution, x: Expr) -> Expr:
    call = convolution.call
    if call.translator.dependence(call.node) != {convolution.x.name}:
        raise InputError(f"it must depend on the observable {convolution.x.name}, and on no other.")
    points, values = call.translator.once(call.node, convolution.converged)
    if values.value is not None:
        return ex.maximum(ex.piecewise(x, points[:-1], cubic_spline(points, values.value)), 0.0)
    if x.value is not None:
        return ex.maximum(ex.linear(values, np.arange(x.size), *_lagrange(points, x.value), x.size), 0.0)
    if call.places.is_traced:
        return OPAQUE
    raise InputError("its variable moves with a parameter. Shift one of its two pdfs instead.")


def _fourier(call: Call) -> _Convolution:
    x, node = call.variable("_x"), call.node
    if node.link("_xprime", None) is not None or node.number("_shift1", 0):
        raise InputError("it is shifted, or a function of another variable. Shift one of its two pdfs instead.")
    margin = node.number("_bufFrac") * (x.high - x.low) / 2
    if not 0 <= margin < np.inf:
        raise InputError(f"its margins are {margin:g} wide. Give {x.name} a finite range, and set its buffer.")
    return _Convolution(call, x, node.link("_pdf1"), node.link("_pdf2"), margin, node.number("_bufStrat", 0))


def _numerical(call: Call) -> _Convolution:
    x = call.variable("_origVar")
    return _Convolution(call, x, call.node.link("_origPdf"), call.node.link("_origModel"), x.high - x.low)


def _area(convolution: _Convolution) -> Expr:
    """Return the integral of the interpolated values, with two Gauss-Legendre nodes in each step."""
    x, call = convolution.x, convolution.call
    steps = len(call.translator.once(call.node, convolution.converged)[0])
    step = (x.high - x.low) / steps
    nodes = x.low + step * (np.arange(steps)[:, None] + 0.5 + np.array([-1, 1]) / sqrt(12))
    return ex.dot(_convolved(convolution, ex.constant(nodes)), step / 2)


def _resolution(call: Call) -> tuple[Expr, Expr, Expr]:
    x, mean, sigma, mean_scale, sigma_scale = call.several("x mean sigma msf ssf")
    return x, mean * mean_scale, sigma * sigma_scale


def _gauss_model(call: Call) -> Expr:
    x, mean, sigma = _resolution(call)
    return bell((x - mean) / sigma) / (sqrt(2 * pi) * sigma)


def _smeared_decay(call: Call, side: int, lifetime: Expr) -> Expr:
    """Return exp(-side t / τ) for side t > 0, convolved with the resolution model `call`.

    For a Gaussian that is exp(c² - 2cu) erfc(c - u), with c = σ / (τ √2) and u = side (t - mean) / (σ √2), which is
    twice the convolution, as in RooFit. Where erfc would underflow, the same is exp(-u²) w(i (c - u)).
    """
    node = call.node
    if node.kind == "RooTruthModel":
        t = side * call.one("x")
        return ex.where(t >= 0, ex.exp(-t / lifetime), 0.0)
    if node.kind == "RooAddModel":
        models = [Call(model, call.translator, call.places, call.over) for model in node.links("_pdfList")]
        terms = zip(coefficients(call, len(models)), models, strict=True)
        return total([size * _smeared_decay(model, side, lifetime) for size, model in terms])
    if node.kind != "RooGaussModel":
        raise InputError(f"its resolution {node} is not supported. Use a RooGaussModel, RooTruthModel or RooAddModel.")
    t, mean, sigma = _resolution(call)
    c, u = sigma / (sqrt(2) * lifetime), side * (t - mean) / (sqrt(2) * sigma)
    return ex.where(c - u < 5, ex.exp(c * (c - 2 * u)) * ex.erfc(c - u), ex.exp(-(u * u)) * ex.faddeeva(0.0, c - u))


def _decay(call: Call) -> Expr:
    models, sides = call.node.links("_convSet"), {0: [1], 1: [1, -1], 2: [-1]}.get(int(call.node.number("_type")))
    if not (models and sides):
        raise InputError("it has no resolution model. Make it again.")
    model = Call(models[0], call.translator, call.places, call.over)
    return total([_smeared_decay(model, side, call.one("_tau")) for side in sides])


CLASSES = {
    "RooFFTConvPdf": Definition(lambda call: _convolved(_fourier(call), call.one("_x")), lambda c: _area(_fourier(c))),
    "RooNumConvPdf": Definition(
        lambda call: _convolved(_numerical(call), call.one("_origVar")), lambda call: _area(_numerical(call))
    ),
    "RooDecay": Definition(_decay),
    "RooGaussModel": Definition(_gauss_model),
}
