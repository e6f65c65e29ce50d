"""The parameters of an HS3 file, with their ranges and the distributions that constrain them."""

from math import inf, isfinite

import numpy as np

from limitscan.model.spec import Gaussian, Parameter, PerBin, Poisson, Uniform
from limitscan.outputs.documents.histfactory.workspace import Json, largest_mu
from limitscan.outputs.documents.hs3.functions import Functions

_LEAST_FACTOR = 1e-10


class Parameters:
    def __init__(self, functions: Functions) -> None:
        self._functions, self._model = functions, functions.model
        self.values: list[Json] = []
        self.ranges: list[Json] = []
        self.distributions: list[Json] = []
        self.unattached: dict[str, None] = {}  # the constraints that no modifier names
        self._constraints: dict[str, str | None] = {}

    def declare(self, name: str, parameter: Parameter) -> None:
        low, high = min(parameter.low, parameter.init), max(parameter.high, parameter.init)
        self.values.append(
            {"name": name, "value": float(parameter.init)} | ({"const": True} if parameter.fixed else {})
        )
        self.ranges.append({"name": name} | {key: end for key, end in (("min", low), ("max", high)) if isfinite(end)})

    def measured(self, name: str, value: float, low: float = -inf) -> str:
        """Return a global observable. Its range is open, as ROOT normalises a constraint over it."""
        name = self._functions.new_name(f"nom_{name}")
        self.declare(name, Parameter(value, low, fixed=True))
        return name

    def distribution(self, wish: str, kind: str, **keys: object) -> str:
        self.distributions.append({"name": self._functions.new_name(wish), "type": kind, **keys})
        return self.distributions[-1]["name"]

    def constrain(self, name: str, parameter: Parameter) -> str | None:
        """Declare a parameter by its name in the file, and return its constraint."""
        self.declare(name, parameter)
        return self._term(name, parameter.constraint)

    def _term(self, name: str, constraint: object) -> str | None:
        wish = f"{name}Constraint"
        match constraint:
            case Gaussian(centre, sigma, None):
                term = self.distribution(wish, "gaussian_dist", x=self.measured(name, centre), mean=name, sigma=sigma)
            case Gaussian(centre, sigma, below):
                keys = {"x": name, "mean": self.measured(name, centre), "sigmaL": below, "sigmaR": sigma}
                term = self.distribution(wish, "bifurkated_gaussian_dist", **keys)
            case Poisson(count, rate):
                mean = self._functions.add(f"{name}_poisMean", "product", factors=[name, rate])
                term = self.distribution(
                    wish, "poisson_dist", x=self.measured(name, count, 0), mean=mean, integer=False
                )
            case Uniform():
                term = self.distribution(wish, "uniform_dist", x=name)
            case _:
                return None
        self.unattached[term] = None
        return term

    def constraint(self, key: str) -> str | None:
        """Return the constraint of one of the model's parameters. A formula has none."""
        if key not in self._constraints and self._model.formula(key) is None:
            own = self._model.parameters.get(key) or Parameter(1.0, 0.0, largest_mu(self._model))
            self._constraints[key] = self.constrain(self._functions.scalar(key), own)
        return self._constraints.get(key)

    def attached(self, key: str) -> Json:
        """Return the keys by which a modifier names a parameter and brings its constraint."""
        term, name = self.constraint(key), self._functions.scalar(key)
        self.unattached.pop(term or "", None)
        return {"name": name, "parameter": name} | ({"constraint_name": term} if term else {})

    def finish(self) -> None:
        """Declare those that only functions use."""
        for key in list(self._functions.parameters):
            self.constraint(key)

    def per_bin(self, per_bin: PerBin, channel: str) -> list[str]:
        """Return a parameter for each bin. A factor's constraint is left to its `shapesys`."""
        names = []
        for row, size in enumerate(per_bin.size.tolist()):
            names.append(name := self._functions.new_name(f"gamma_{per_bin.name}_{channel}_bin_{row}"))
            is_fixed = per_bin.fixed or not size
            if per_bin.kind == "shift":
                self.constrain(
                    name, Parameter(0.0, per_bin.low, per_bin.high, None if is_fixed else Gaussian(), is_fixed)
                )
                continue
            start = size if per_bin.kind == "free" and size else 1.0
            self.declare(name, Parameter(start, max(per_bin.low, _LEAST_FACTOR), per_bin.high, fixed=is_fixed))
        return names

    def shapesys(self, per_bin: PerBin, names: list[str]) -> Json:
        """Return the modifier, and declare the global observables that ROOT will look for."""
        acts, is_poisson = per_bin.size > 0, per_bin.kind == "poisson"
        for row in np.flatnonzero(acts):
            self.measured(names[row], per_bin.size[row] if is_poisson else 1.0, 0 if is_poisson else -inf)
        errors = acts / np.sqrt(np.where(acts, per_bin.size, 1)) if is_poisson else per_bin.size
        keys = {"parameters": names, "constraint_type": "Poisson" if is_poisson else "Gauss"}
        return {
            "name": self._functions.new_name(per_bin.name),
            "type": "shapesys",
            "data": {"vals": errors.tolist()},
        } | keys

    def constrain_factors(self, per_bin: PerBin, names: list[str]) -> None:
        """Add the constraints that a `shapesys` would, where there is none."""
        for name, size in zip(names, per_bin.size.tolist(), strict=True):
            if size and per_bin.kind in ("gaussian", "poisson"):
                self._term(name, Gaussian(1.0, size) if per_bin.kind == "gaussian" else Poisson(size, size))
