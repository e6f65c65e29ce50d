"""What a region is drawn in: parameters of one likelihood, and axes along which there is a likelihood at each point."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import inf
from typing import TypeAlias

import numpy as np

from limitscan.errors import InputError
from limitscan.fitting.objective import Bounds, Minimiser
from limitscan.fitting.precompile import compile_kernels
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.rows import without_events
from limitscan.model.spec import MU, Array, Channel, Model
from limitscan.model.transforms.parameters import MU_NAME

Fixed: TypeAlias = Mapping[int, float]  # values by dimension: a position in `Space.names`

_DECADES_FOR_LOG = 2


class Member:
    """One likelihood. `slots` and `place` give the dimensions that are its parameters, and those that are axes."""

    def __init__(self, model: Model, names: Sequence[str], coordinates: Mapping[str, float]) -> None:
        self.likelihood = Likelihood(model)
        self.place = {k: coordinates[name] for k, name in enumerate(names) if name in coordinates}
        keys = {k: MU if name == MU_NAME else name for k, name in enumerate(names) if k not in self.place}
        self.slots = {k: self.likelihood.names.index(key) for k, key in keys.items()}
        self.n_floating = int((self.likelihood.parameters.low < self.likelihood.parameters.high).sum())

    @cached_property
    def minimiser(self) -> Minimiser:
        return Minimiser(self.likelihood)

    def bounds(self, fixed: Fixed) -> Bounds:
        return {slot: (fixed[k], fixed[k]) for k, slot in self.slots.items() if k in fixed}

    def is_settled_by(self, bounds: Bounds) -> bool:
        """Say whether nothing is left to fit."""
        return self.n_floating == sum(low == high for low, high in bounds.values()) and not self.likelihood.discrete

    def position(self, x: Array) -> list[float]:
        values = self.place | {k: x.item(slot) for k, slot in self.slots.items()}
        return [values[k] for k in range(len(values))]


def _data_of(channel: Channel) -> list[Array | None]:
    if channel.positions is None or channel.weights is None:
        return [channel.observed, channel.sigmas, channel.edges]
    return [channel.positions[channel.weights == 0], channel.edges]


def _fingerprint(model: Model) -> list[bytes | None]:
    return [None if part is None else part.tobytes() for channel in model.channels for part in _data_of(channel)]


class Space:
    """`points` are the models' coordinates on those `names` that are axes."""

    def __init__(self, models: Sequence[Model], names: Sequence[str], points: Sequence[Mapping[str, float]]) -> None:
        compile_kernels()
        self.models, self.names, self._points = models, names, points
        for model, point in zip(models[1:], points[1:], strict=True):
            if _fingerprint(model) != _fingerprint(models[0]):
                where = ", ".join(f"{axis} {value:g}" for axis, value in point.items())
                raise InputError(
                    f"the point at {where} has other data, bins or errors than the first, so their likelihoods cannot "
                    "be compared. Fit the same range at every point, or take the axis out of `over`."
                )
        self.members = [Member(model, names, point) for model, point in zip(models, points, strict=True)]
        self.first = self.members[0]
        self._at: dict[tuple[int, float], set[int]] = {}
        for index, member in enumerate(self.members):
            for on_axis in member.place.items():
                self._at.setdefault(on_axis, set()).add(index)

    def members_at(self, fixed: Fixed) -> list[int]:
        """Return the members that have the fixed values of the axes."""
        sets = [self._at.get(item, set()) for item in fixed.items() if item[0] in self.first.place]
        return sorted(set.intersection(*sets)) if sets else list(range(len(self.members)))

    def axis_values(self, k: int) -> list[float]:
        return sorted(value for axis, value in self._at if axis == k)

    def ends(self, k: int) -> tuple[float, float]:
        if k in self.first.place:
            return self.axis_values(k)[0], self.axis_values(k)[-1]
        parameters, slot = self.first.likelihood.parameters, self.first.slots[k]
        return parameters.low.item(slot), parameters.high.item(slot)

    def step(self, k: int) -> float:
        return self.first.likelihood.parameters.step.item(self.first.slots[k])

    def spread(self, k: int, low: float, high: float, count: int) -> list[float]:
        """Return even values: in the logarithm, if the parameter's range is positive and spans decades."""
        least, most = self.ends(k)
        is_log = 0 < least * 10**_DECADES_FOR_LOG < most < inf
        return (np.geomspace if is_log else np.linspace)(low, high, count).tolist()

    @cached_property
    def without_events(self) -> "Space":
        """The space for Asimov data and toys, which sit on an unbinned channel's nodes."""
        models = list(map(without_events, self.models))
        return self if models[0] is self.models[0] else Space(models, self.names, self._points)

    @cached_property
    def has_one_form(self) -> bool:
        """Whether one data vector serves every member: they have the same rows and parameters."""

        def form(likelihood: Likelihood) -> tuple[object, ...]:
            arrays = (likelihood.rows.weight, likelihood.parameters.constraint, likelihood.parameters.width)
            return likelihood.names, *(array.tobytes() for array in arrays)

        return len({form(member.likelihood) for member in self.members}) == 1
