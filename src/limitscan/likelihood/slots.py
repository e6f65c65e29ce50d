"""Gives each parameter of a model, and each formula that a sample uses, its place in the parameter vector."""

from functools import lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.likelihood.arrays import GAUSSIAN, POISSON, UNCONSTRAINED, UNIFORM, Parameters, Tape
from limitscan.likelihood.tape import Choices, floating_slots, idle_parameters, lay_out_tape
from limitscan.model.dependence import denominators
from limitscan.model.graph import graph_of
from limitscan.model.spec import (
    MU,
    STRENGTH,
    Array,
    Discrete,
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
    if parameter.fixed or low == high or isinstance(parameter.constraint, Discrete):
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
    """The parameter vector. `direct` are the parameters and formulas that samples use otherwise than in a shape."""

    def __init__(self, model: Model, direct: set[str]) -> None:
        self.graph = graph = graph_of(model)
        self._direct = direct
        declared = {MU: STRENGTH} | model.parameters
        for name in denominators(graph):  # the ratio of two empty control regions stays defined
            if declared[name].low == 0 and name != model.poi:
                declared[name] = replace(declared[name], low=_SMALLEST_DIVISOR * declared[name].init)
        interest, used = declared.pop(model.poi), direct | graph.inputs.keys()
        nuisances = [_slot(name, parameter) for name, parameter in declared.items() if name in used]
        self.slots = [slot for slot in nuisances if slot.low < slot.high]
        self.slots.append(_slot(model.poi, interest))
        self._n_global = len(self.slots)
        self.slots += [slot for slot in nuisances if slot.low == slot.high]
        self.index = {slot.name: index for index, slot in enumerate(self.slots)}
        self._results = {name: step for name, step in graph.named.items() if name in direct}
        for name in self._results:
            self.index[name] = len(self.slots)
            self.slots.append(Slot("", 0.0, 0.0, 0.0))
        self.n_dense = len(self.slots)
        self._terms = (*(graph.named[name] for name in model.penalties), *graph.penalties)
        self._declared = declared

    def tape(self) -> Tape:
        results = tuple((step, self.index[name]) for name, step in self._results.items())
        inputs = tuple(map(self.index.__getitem__, self.graph.inputs))
        return lay_out_tape(self.graph, inputs, self._n_global if inputs else 0, results, self._terms)

    def choices(self) -> tuple[Choices, ...]:
        """Return the discrete parameters that are not fixed."""
        roots, found = (*self._results.values(), *self._terms, *self.graph.shapes.values()), []
        for name, parameter in self._declared.items() if self.graph.penalties else ():
            if isinstance(parameter.constraint, Discrete) and not parameter.fixed and name in self.graph.inputs:
                penalties = parameter.constraint.penalties
                idle = idle_parameters(self.graph, roots, name, len(penalties), self._direct)
                slots = tuple(floating_slots(names, self.index, self._n_global - 1) for names in idle)
                found.append(Choices(self.index[name], penalties, slots))
        return tuple(found)

    def arrays(self) -> tuple[Parameters, Array]:
        """Return the parameters' arrays and their auxiliary measurements."""
        self.names, *columns = zip(*self.slots, strict=True)
        init, low, high, step, constraint, width, width_below, measured = np.array(columns, float)
        kinds, counted = constraint.astype(np.uint32), (constraint == POISSON).nonzero()[0].astype(np.uint32)
        return Parameters(
            self._n_global, self.n_dense, init, low, high, step, kinds, width, width_below, counted
        ), measured
