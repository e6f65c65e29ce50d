"""The factors of a pdf that no observable enters: as constraints of parameters where they are, and else as channels."""

from collections.abc import Iterable, Sequence
from math import floor, inf
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError, located
from limitscan.inputs.roofit.graph import Node, Variable, walk
from limitscan.inputs.roofit.pdfs.places import Places
from limitscan.inputs.roofit.whole.terms import Scope, proportional
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.reproducible import cholesky, dot, triangular_inverse
from limitscan.model.spec import Channel, Gaussian, Poisson, Sample, Uniform

GAUSSIANS = ("RooGaussian", "SimpleGaussianConstraint")
POISSONS = ("RooPoisson", "SimplePoissonConstraint")
MEASURING = (*GAUSSIANS, *POISSONS, "RooBifurGauss", "RooLognormal", "RooGamma", "RooMultiVarGaussian")


class Measurement(NamedTuple):
    """A Poisson count of an expression or, with `sigma`, a Gaussian measurement of it."""

    measured: float
    expected: Expr
    sigma: float | None = None
    sigma_below: float | None = None


def _number(value: Expr) -> float | None:
    return None if value.value is None else value.value.item()


def _gaussian(x: Expr, mean: Expr, sigma: Expr, sigma_below: Expr | None = None) -> Measurement | None:
    """`sigma_below` holds where x is below the mean."""
    widths = [_number(width) for width in (sigma, sigma if sigma_below is None else sigma_below)]
    if widths[0] is None or widths[1] is None:
        return None
    above, below = abs(widths[0]), abs(widths[1])
    if not 0 < min(above, below) <= max(above, below) < inf:
        raise InputError(f"its width is {min(above, below):g}. Make that positive, or make the parameter constant.")
    if (measured := _number(x)) is not None:
        return Measurement(measured, mean, below, None if above == below else above)
    centre, expected = (0.0, x - mean) if mean.value is None else (mean.value.item(), x)
    return Measurement(centre, expected, above, None if above == below else below)


def _log_normal(x: Expr, log_median: Expr, width: Expr) -> Measurement | None:
    """The density's 1/x moves the centre in ln x by the squared width, which matters where x is the parameter."""
    return _gaussian(ex.log(x), log_median if x.value is not None else log_median - width * width, width)


def measurement(node: Node, scope: Scope) -> Measurement | None:
    """Return what a pdf measures, if it is Gaussian or Poisson in something."""

    def values(members: str) -> list[Expr]:
        return [scope.scalars.scalar(node.link(member)) for member in members.split()]

    if node.kind in GAUSSIANS:
        return _gaussian(*values("x mean sigma"))
    if node.kind == "RooBifurGauss":
        return _gaussian(*values("x mean sigmaR sigmaL"))
    if node.kind == "RooLognormal":
        x, median, width = values("x m0 k")
        is_standard = node.number("_useStandardParametrization", 0)
        return _log_normal(x, median, width) if is_standard else _log_normal(x, ex.log(median), ex.log(width))
    if node.kind in POISSONS:
        x, mean = values("x mean")
        if (count := _number(x)) is not None and 0 <= count < inf:
            return Measurement(count if node.number("_noRounding", 0) else floor(count), mean)
    if node.kind == "RooGamma":  # x^(γ - 1) exp(-x / β)
        x, shape, scale, offset = values("x gamma beta mu")
        if (count := _number(shape - 1)) is not None and count >= 0 and scale.value is not None:
            return Measurement(count, (x - offset) / scale)
    return None


class Constraints:
    """Gives parameters their constraints. What is no such constraint ends in `channels` or `penalties`."""

    def __init__(self, scope: Scope, global_observables: Iterable[str]) -> None:
        self.scope, self._measured = scope, set(global_observables)
        self.channels: list[Channel] = []
        self.penalties: list[str] = []

    def add(self, node: Node) -> None:
        if node.kind == "RooUniform":
            return self._flat(node)
        if node.kind == "RooMultiVarGaussian":
            return self._correlated(node)
        if all(self.scope.scalars.scalar(part).value is not None for part in node.inputs):
            return None
        with located(str(node)):
            found = measurement(node, self.scope)
        if found and self._constrains(found):
            return None
        if found and not found.sigma_below:
            return self._add_channel(node.name, [found.measured], [(found.expected, np.ones(1))], found.sigma)
        return self._penalty(node)

    def _unconstrained(self, expression: Expr) -> tuple[str, float] | None:
        found = proportional(expression)
        parameter = found and self.scope.parameters.get(found[0])
        return found if found and parameter and not parameter.constraint and found[1] > 0 else None

    def _constrains(self, found: Measurement) -> bool:
        """The parameter then starts at its measured value, and not where a fit to the data may have left it."""
        if not (plain := self._unconstrained(found.expected)):
            return False
        name, size = plain
        old, centre = self.scope.parameters[name], found.measured / size
        below = found.sigma_below and found.sigma_below / size
        constraint = Gaussian(centre, found.sigma / size, below) if found.sigma else Poisson(found.measured, size)
        start = centre if old.low < centre < old.high and not old.fixed else old.init
        self.scope.parameters[name] = replace(old, init=start, constraint=constraint, step=None)
        return True

    def _flat(self, node: Node) -> None:
        for x in node.links("x"):
            if plain := self._unconstrained(self.scope.scalars.scalar(x)):
                old = self.scope.parameters[plain[0]]
                self.scope.parameters[plain[0]] = replace(
                    old, constraint=Uniform() if old.high - old.low < inf else None
                )

    def _correlated(self, node: Node) -> None:
        """With the covariance UᵀU, the elements of U⁻ᵀ (x - mean) are independent unit Gaussians."""
        xs, means = ([self.scope.scalars.scalar(part) for part in node.links(member)] for member in ("_x", "_mu"))
        covariance = node.array("_cov")
        if len(xs) != len(means) or covariance.shape != (len(xs), len(xs)) or not xs:
            raise InputError(f"{node} does not have a mean and a row of its matrix for each variable. Make it again.")
        with np.errstate(all="ignore"):
            upper = cholesky(covariance)
        if not (upper.diagonal() > 1e-7 * np.sqrt(np.abs(covariance.diagonal()))).all():
            raise InputError(f"the covariance of {node} is not positive definite. Correct it.")
        whitening = triangular_inverse(upper)
        parts = [_gaussian(x, mean, ex.constant(1.0)) for x, mean in zip(xs, means, strict=True)]
        measured = dot(whitening.T, np.array([part.measured for part in parts if part]))
        expected = [(part.expected, row) for part, row in zip(parts, whitening, strict=True) if part]
        self._add_channel(node.name, measured.tolist(), expected, 1.0)

    def _add_channel(
        self, name: str, measured: list[float], expected: Sequence[tuple[Expr, np.ndarray]], sigma: float | None
    ) -> None:
        samples = [
            term.on(Sample(f"{name}_{k + 1}", term.size * rows))
            for k, (value, rows) in enumerate(expected)
            for term in self.scope.split(value, f"{name}_mean")
        ]
        sigmas = None if sigma is None else np.full(len(measured), sigma)
        self.channels.append(
            Channel(name, np.array(measured, float), tuple(samples), sigmas=sigmas, is_constraint=True)
        )

    def _penalty(self, node: Node) -> None:
        """Add -ln of any other pdf, normalised over its global observables. Toys cannot draw those."""
        measured = [x for x in walk([node]) if isinstance(x, Variable) and x.name in self._measured]
        translator = self.scope.translator(measured)
        places = Places({x.name: self.scope.meanings[x.name] for x in measured})
        value = translator.of(node, places, translator.everything)
        step = value.step
        is_exponential = not isinstance(step, str) and step.operation == "exp"
        self.penalties.append(self.scope.name_of(-(value.arguments[0] if is_exponential else ex.log(value)), node.name))
