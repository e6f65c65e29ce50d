"""Gives each parameter, constant and formula step of a model its place in the parameter vector."""

from functools import lru_cache
from math import sqrt
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from limitscan.likelihood.arrays import GAUSSIAN, OPERATIONS, POISSON, UNCONSTRAINED, UNIFORM, Parameters, Tape
from limitscan.model.dependence import denominators, parameters_in
from limitscan.model.spec import (
    MU,
    SQRT_MU,
    STRENGTH,
    Array,
    Formula,
    Gaussian,
    Model,
    Parameter,
    PerBin,
    Poisson,
    Uniform,
)

SMALLEST_FACTOR = 1e-10  # the kernels divide by per-bin factors
_SMALLEST_DIVISOR = 1e-4  # of its initial value


class Slot(NamedTuple):
    name: str
    init: float
    low: float
    high: float
    step: float = 1.0
    constraint: int = UNCONSTRAINED
    width: float = 1.0
    width_below: float = 1.0
    measured: float = 0.0


@lru_cache(maxsize=4096)  # the points of a scan share most of their parameters
def _slot(name: str, parameter: Parameter) -> Slot:
    init, low, high = parameter.init, parameter.low, parameter.high
    if parameter.fixed or low == high:
        return Slot(name, init, init, init)
    init = min(max(init, low), high)
    match parameter.constraint:
        case Gaussian(centre, sigma, sigma_below):
            return Slot(name, init, low, high, sigma, GAUSSIAN, sigma, sigma_below or sigma, centre)
        case Poisson(count, rate):
            return Slot(name, init, max(low, 0.0), high, sqrt(count + 1) / rate, POISSON, rate, rate, count)
        case Uniform():
            return Slot(name, init, low, high, (high - low) / 4, UNIFORM)
    return Slot(name, init, low, high, parameter.step or min(abs(init) or 1.0, high - low))


def local_slot(per_bin: PerBin, index: int, size: float) -> Slot:
    """Return the slot of the parameter that `per_bin` has in one bin."""
    init, low = 1.0, max(per_bin.low, SMALLEST_FACTOR)
    measurement: Gaussian | Poisson | None = None
    if per_bin.kind == "shift":
        init, measurement, low = 0.0, Gaussian(), per_bin.low
    elif per_bin.kind == "gaussian":
        measurement = Gaussian(1.0, size)
    elif per_bin.kind == "poisson":
        measurement = Poisson(size, size)
    else:
        init = size
    return _slot(f"{per_bin.name}[{index}]", Parameter(init, low, per_bin.high, measurement, per_bin.fixed))


class Slots:
    """The parameter vector, for the parameters and formulas `names` that the samples use."""

    def __init__(self, model: Model, names: set[str]) -> None:
        self._model = model
        formulas = [name for name in (SQRT_MU, *model.formulas) if name in names]
        used = names.union(*(parameters_in(model, name) for name in formulas))
        declared = {MU: STRENGTH} | model.parameters
        for name in denominators(model) - {model.poi}:  # the ratio of two empty control regions stays defined
            if declared[name].low == 0:
                declared[name] = replace(declared[name], low=_SMALLEST_DIVISOR * declared[name].init)
        interest = declared.pop(model.poi)
        nuisances = [_slot(name, parameter) for name, parameter in declared.items() if name in used]
        self.slots = [slot for slot in nuisances if slot.low < slot.high]
        self.slots.append(_slot(model.poi, interest))
        self._n_global = len(self.slots)
        self.slots += [slot for slot in nuisances if slot.low == slot.high]
        self.index = {slot.name: index for index, slot in enumerate(self.slots)}
        self._steps: list[tuple[int, int, int, int]] = []
        for name in formulas:
            self._place(name)
        self.n_dense = len(self.slots)

    def _place(self, expression: Formula | str | float) -> int:
        if isinstance(expression, str):
            if expression not in self.index:
                self.index[expression] = self._place(cast(Formula, self._model.formula(expression)))
            return self.index[expression]
        if isinstance(expression, Formula):
            arguments = [self._place(argument) for argument in expression.arguments]
            self._steps.append((OPERATIONS.index(expression.operation), arguments[0], arguments[-1], len(self.slots)))
            expression = 0.0
        self.slots.append(Slot("", expression, expression, expression))
        return len(self.slots) - 1

    def tape(self) -> Tape:
        return Tape(*np.array(self._steps, np.uint32).reshape(-1, 4).T.copy())

    def arrays(self) -> tuple[Parameters, tuple[str, ...], Array]:
        """Return the parameters' arrays, their names and their auxiliary measurements."""
        names, *columns = zip(*self.slots, strict=True)
        init, low, high, step, constraint, width, width_below, measured = np.array(columns, float)
        kinds = constraint.astype(np.uint32)
        return (
            Parameters(self._n_global, self.n_dense, init, low, high, step, kinds, width, width_below),
            names,
            measured,
        )
