"""A workspace's variables as parameters, and values that a fit may give them."""

from collections.abc import Mapping, Sequence
from math import sqrt

import numpy as np

from limitscan.inputs.roofit.graph import Variable
from limitscan.model import expressions as ex
from limitscan.model.programs import run
from limitscan.model.spec import MU, STRENGTH, Array, Discrete, Gaussian, Parameter, Poisson

_SIGMAS = 3
_MOST_PROBED = 30  # parameters of one function


def parameter_of(variable: Variable) -> Parameter:
    """Return a variable as a free or fixed parameter. The error from an earlier fit tells its typical change."""
    low, high = variable.low, variable.high
    if variable.is_constant or not low < high:
        return Parameter(variable.value, min(low, variable.value), max(high, variable.value), fixed=True)
    start = min(max(variable.value, low), high)
    step = variable.error if 0 < variable.error < high - low else None if start else min(high - low, 1.0)
    return Parameter(start, low, high, step=step)


def _moved(parameter: Parameter) -> list[float]:
    """Return values far from the start. A fixed parameter gets them too, since a config may set it free."""
    start, constraint = parameter.init, parameter.constraint
    if isinstance(constraint, Discrete):
        return [float(choice) for choice in range(len(constraint.penalties)) if choice != start]
    if isinstance(constraint, Gaussian):
        reach = _SIGMAS * constraint.sigma
    elif isinstance(constraint, Poisson):
        reach = _SIGMAS * sqrt(constraint.count + 1) / constraint.rate
    else:
        reach = max(abs(start), _SIGMAS * (parameter.step or 0.0)) or 1.0
    # A function is often undefined on a parameter's bound.
    return [start - 0.9 * min(reach, abs(start - parameter.low)), start + 0.9 * min(reach, abs(parameter.high - start))]


def probes(
    names: Sequence[str], parameters: Mapping[str, Parameter], *, start_only: bool = False
) -> list[dict[str, float]]:
    """Return the starting values of some parameters, and then the same with one at a time far down or far up."""
    used = {name: parameters.get(MU, STRENGTH) if name == MU else parameters[name] for name in names}
    start = {name: parameter.init for name, parameter in used.items()}
    probed = () if start_only else names[:_MOST_PROBED]
    return [start, *(start | {name: value} for name in probed for value in _moved(used[name]))]


def tried(expression: ex.Node, parameters: Mapping[str, Parameter], *, start_only: bool = False) -> Array:
    """Return an expression's values, with a row for the start and for each probe."""
    program = ex.program(expression)
    return np.array([run(program, at) for at in probes(program.names, parameters, start_only=start_only)])
