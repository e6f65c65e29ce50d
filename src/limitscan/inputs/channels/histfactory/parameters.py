"""HistFactory's parameters, with pyhf's defaults and a measurement's settings."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.channels.histfactory.workspace import ParameterConfig
from limitscan.model.spec import Array, Gaussian, Parameter, PerBin, Poisson

_DEFAULTS = {
    "alpha": Parameter(0.0, -5.0, 5.0, Gaussian()),
    "normfactor": Parameter(1.0, 0.0, 10.0),
}
_PER_BIN_KINDS: dict[str, Literal["gaussian", "poisson", "free"]] = {
    "staterror": "gaussian",
    "shapesys": "poisson",
    "shapefactor": "free",
}


def _check_lengths(config: ParameterConfig, length: int) -> None:
    for key in ("inits", "bounds", "auxdata", "sigmas", "factors"):
        given = getattr(config, key)
        if given is not None and len(given) != length:
            raise InputError(f"the measurement gives {len(given)} {key} for {config.name}, which needs {length}.")


def _configured(default: Parameter, config: ParameterConfig, position: int) -> Parameter:
    """Return a parameter with the settings at one position of the measurement's lists."""

    def setting(given: list[float] | None, otherwise: float) -> float:
        return otherwise if given is None else given[position]

    constraint = default.constraint
    if isinstance(constraint, Gaussian):
        constraint = Gaussian(setting(config.auxdata, constraint.centre), setting(config.sigmas, constraint.sigma))
    elif isinstance(constraint, Poisson):
        constraint = Poisson(setting(config.auxdata, constraint.count), setting(config.factors, constraint.rate))
    init = setting(config.inits, default.init)
    low, high = config.bounds[position] if config.bounds else (default.low, default.high)
    fixed = default.fixed if config.fixed is None else config.fixed
    if not low <= init <= high and not fixed:
        raise InputError(f"{config.name} starts at {init:g}, outside its bounds [{low:g}, {high:g}].")
    width = setting(config.sigmas or config.factors, 1.0)
    if width <= 0 and not fixed:
        raise InputError(f"the constraint of {config.name} has a width of {width:g}. Make it positive, or fix it.")
    if fixed:
        return Parameter(init, min(low, init), max(high, init), constraint if width > 0 else None, fixed=True)
    return Parameter(init, low, high, constraint, fixed=low == high)


def scalar(name: str, kind: str, config: ParameterConfig | None) -> Parameter:
    """Return the parameter of a normsys or histosys (`alpha`), a `normfactor` or `lumi`."""
    if kind == "lumi":
        if config is None or config.auxdata is None or config.sigmas is None:
            raise InputError(f"a sample has the modifier {name}, but the measurement gives it no auxdata and sigmas.")
        _check_lengths(config, 1)
        return _configured(Parameter(config.auxdata[0], 0.0, constraint=Gaussian()), config, 0)
    if config is None:
        return _DEFAULTS[kind]
    _check_lengths(config, 1)
    return _configured(_DEFAULTS[kind], config, 0)


class Gammas(NamedTuple):
    """A per-bin modifier in one channel. `size` is as in `PerBin`: 0 in a bin whose factor is fixed."""

    kind: str
    name: str
    samples: tuple[int, ...]
    size: Array

    def private(self, config: ParameterConfig | None) -> PerBin | None:
        """Return these as per-bin parameters, unless the measurement sets what those cannot express."""
        low, high = 0.0 if self.kind == "shapefactor" else 1e-10, 10.0
        fixed = bool(config and config.fixed)
        if config is not None:
            bounds = set(config.bounds or [(low, high)])
            low, high = min(bounds)
            frees_empty_bins = config.fixed is False and not self.size.all()
            is_plain = len(bounds) == 1 and low <= 1 <= high and set(config.inits or [1]) == {1}
            if not is_plain or frees_empty_bins or config.auxdata or config.sigmas or config.factors:
                return None
        return PerBin(self.name, _PER_BIN_KINDS[self.kind], self.samples, self.size, None, low, high, fixed)

    def one_by_one(self, config: ParameterConfig | None, offset: int, total: int) -> list[Parameter]:
        """Return a global parameter for each bin. Its settings start at `offset` in lists of length `total`."""
        config = config or ParameterConfig(self.name)
        _check_lengths(config, total)
        parameters = []
        for position, size in enumerate(self.size.tolist(), offset):
            constraint = {"staterror": Gaussian(1.0, size or 1.0), "shapesys": Poisson(size or 1.0, size or 1.0)}
            low = 0.0 if self.kind == "shapefactor" else 1e-10
            default = Parameter(1.0, low, 10.0, constraint.get(self.kind), fixed=size == 0)  # type: ignore[arg-type]
            parameters.append(_configured(default, config, position))
        return parameters


def shapesys_counts(yields: Array, errors: Array) -> Array:
    """Return τ = (ν / δ)², or 0 where the yield or its error is not positive."""
    return np.where((yields > 0) & (errors > 0), yields**2 / np.where(errors > 0, errors, 1.0) ** 2, 0.0)


def by_name(configs: Sequence[ParameterConfig]) -> dict[str, ParameterConfig]:
    found: dict[str, ParameterConfig] = {}
    for config in configs:
        if found.setdefault(config.name, config) != config:
            raise InputError(f"the measurement configures {config.name} twice. Remove one.")
    return found
