"""A `histfactory_dist` as the nodes that HistFactory builds: a sum of templates, times its constraints."""

from math import prod
from sys import float_info

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Node
from limitscan.inputs.roofit.hs3.entries import Entry, binned_axes, histogram
from limitscan.inputs.roofit.hs3.names import Names, number
from limitscan.inputs.roofit.hs3.types import FLEXIBLE, interpolation_code, poisson_constraint, steps
from limitscan.model.spec import Array

# ROOT's defaults, for parameters that the file gives no range.
_ALPHA, _NORMFACTOR = (0.0, -5.0, 5.0), (1.0, -3.0, 5.0)
_FREE_GAMMA_HIGH, _GAMMA_SIGMAS = 1000.0, 5
_CONSTRAINT_KEYS = ("constraint_name", "constraint", "constraint_type")


def _product(name: str, factors: list[Node]) -> Node:
    return Node(name, "RooProduct", {"_compRSet": tuple(factors), "_compCSet": ()})


def _gaussian(parameter: Node, centre: Node, sigma: float) -> Node:
    return Node(f"{parameter.name}Constraint", "RooGaussian", {"x": centre, "mean": parameter, "sigma": number(sigma)})


class Channel:
    """Builds one distribution. It makes the variables that only its modifiers imply."""

    def __init__(self, names: Names, entry: Entry) -> None:
        self.names, self.entry, self.name = names, entry, entry.name.removeprefix("model_")
        self.axes = binned_axes(entry)
        self.n_bins = prod(axis.binning.n_bins for axis in self.axes)
        self.observables = tuple(names.variable(axis.name) for axis in self.axes)
        self.constraints: dict[Node, None] = {}

    def members(self) -> dict[str, tuple[Node, ...]]:
        """Return the members of the RooProdPdf."""
        samples = [(sample, sample.entries("modifiers")) for sample in self.entry.entries("samples")]
        pooled = [(s, m) for s, modifiers in samples for m in modifiers if m.get("type", str) == "staterror"]
        stat_error = self._stat_error(pooled) if pooled else None
        functions = tuple(self._sample(k, *sample, stat_error) for k, sample in enumerate(samples))
        members = {"_funcList": functions, "_coefList": (number(1.0),) * len(functions), "_extended": True}
        return {"_pdfList": (*self.constraints, Node(f"{self.name}_model", "RooRealSumPdf", members))}

    def _template(self, name: str, data: Entry) -> Node:
        members = {"_depList": self.observables, "_dataHist": histogram(name, data, self.axes), "_intOrder": 0}
        return Node(name, "RooHistFunc", members)

    def _sample(self, position: int, sample: Entry, modifiers: list[Entry], stat_error: Node | None) -> Node:
        name = f"{sample.get('name', str, f'sample_{position + 1}')}_{self.name}"
        nominal = self._template(f"{name}_nominal", sample.entry("data"))
        factors = [Node(f"{name}_binWidth", "RooBinWidthFunction", {"_histFunc": nominal, "_divideByBinWidth": True})]
        by_type: dict[str, list[Entry]] = {"normsys": [], "histosys": []}
        for modifier in modifiers:
            kind = modifier.get("type", str)
            if kind in by_type:
                by_type[kind].append(modifier)
            elif kind == "normfactor":
                factors.append(self.names.variable(self._parameter_name(modifier, ""), *_NORMFACTOR))
                if any(key in modifier for key in _CONSTRAINT_KEYS):
                    self._constrain(modifier, factors[-1], 1.0)
            elif kind == "staterror" and stat_error:
                factors.append(stat_error)
            elif kind in ("shapesys", "shapefactor"):
                factors.append(self._shape_factors(modifier))
            elif kind == "custom":
                factors.append(self.names.link(modifier, "name"))
            else:
                raise InputError(f"{modifier.where} is a {kind}, which is no modifier of HistFactory.")
        factors.append(self._morphed(name, nominal, by_type["histosys"]) if by_type["histosys"] else nominal)
        if by_type["normsys"]:
            factors.append(self._normalisation(name, by_type["normsys"]))
        return _product(f"{name}_shapes", factors)

    def _parameter_name(self, modifier: Entry, prefix: str) -> str:
        return modifier.get("parameter", str, None) or prefix + modifier.name

    def _alphas(self, modifiers: list[Entry]) -> tuple[Node, ...]:
        alphas = tuple(self.names.variable(self._parameter_name(m, "alpha_"), *_ALPHA) for m in modifiers)
        for modifier, alpha in zip(modifiers, alphas, strict=True):
            self._constrain(modifier, alpha, 0.0)
        return alphas

    def _constrain(self, modifier: Entry, parameter: Node, centre: float) -> None:
        """Note the distribution that a modifier names, or else a unit Gaussian, which all channels share."""
        named = next((modifier.get(key, str) for key in _CONSTRAINT_KEYS if key in modifier), "Gauss")
        if named in ("Gauss", "Gaussian") and named not in self.names:
            named = f"{parameter.name}Constraint"
            if named not in self.names:
                measured = self.names.variable(f"nom_{parameter.name}", centre, is_constant=True)
                self.names.nodes[named] = _gaussian(parameter, measured, 1.0)
        if named != "Const":
            self.constraints[self.names.resolve(modifier, named)] = None

    def _codes(self, modifiers: list[Entry], *, is_flexible: bool) -> Array:
        default = self.entry.get("default_interpolation", object, 4)
        codes = [
            interpolation_code(m, m.get("interpolation", object, default), is_flexible=is_flexible) for m in modifiers
        ]
        return np.array(codes, float)

    def _morphed(self, name: str, nominal: Node, modifiers: list[Entry]) -> Node:
        low, high = (
            tuple(self._template(f"{name}_{k}{side}", m.entry("data").entry(side)) for k, m in enumerate(modifiers))
            for side in ("lo", "hi")
        )
        members = {"_nominal": nominal, "_lowSet": low, "_highSet": high, "_paramSet": self._alphas(modifiers)}
        flags = {"_interpCode": self._codes(modifiers, is_flexible=False), "_positiveDefinite": True}
        return Node(f"{name}_Hist_alpha", "PiecewiseInterpolation", members | flags)

    def _normalisation(self, name: str, modifiers: list[Entry]) -> Node:
        codes = self._codes(modifiers, is_flexible=True)
        ends = np.array([[modifier.entry("data").get(side, float) for modifier in modifiers] for side in ("lo", "hi")])
        low, high = np.where((codes == 4) & (ends <= 0), float_info.epsilon, ends)  # as ROOT does, for the logarithm
        members = {"_paramList": self._alphas(modifiers), "_nominal": 1.0, "_low": low, "_high": high}
        return Node(f"{name}_epsilon", FLEXIBLE, members | {"_interpCode": codes})

    def _stat_error(self, pooled: list[tuple[Entry, Entry]]) -> Node:
        """Return the factors for the samples with a `staterror`, constrained by the relative error of their sum."""
        data = [sample.entry("data") for sample, _ in pooled]
        total = np.sum([part.numbers("contents", self.n_bins) for part in data], axis=0)
        variances = [
            np.square(part.numbers("errors", self.n_bins)) if "errors" in part else part.numbers("contents")
            for part in data
        ]
        errors = np.sqrt(np.abs(np.sum(variances, axis=0))) / np.where(total > 0, total, np.inf)
        modifier, shared = pooled[0][1], self.entry.entry("staterror")
        kind = self._constraint_type(shared, self._constraint_type(modifier, "Poisson"))
        gammas = self._gammas(modifier, f"stat_{self.name}", errors, kind, shared.get("relThreshold", float, 0.0))
        return Node(f"mc_stat_{self.name}", "ParamHistFunc", steps(self.observables, self.axes, gammas))

    def _shape_factors(self, modifier: Entry) -> Node:
        name, data = modifier.get("name", str, None) or modifier.get("parameter", str), modifier.entry("data")
        errors = data.numbers("vals", self.n_bins) if data.get("vals", list, None) else None
        gammas = self._gammas(modifier, name, errors, self._constraint_type(modifier, "Gauss"), 0.0)
        return Node(f"{self.name}_{name}_ShapeSys", "ParamHistFunc", steps(self.observables, self.axes, gammas))

    def _constraint_type(self, entry: Entry, default: str) -> str:
        kind = next((entry.get(key, str) for key in ("constraint_type", "constraint") if key in entry), default)
        if kind not in ("Gauss", "Gaussian", "Poisson", "Const"):
            raise InputError(f"{entry.where} has the constraint {kind}. Give Gauss, Poisson or Const.")
        return kind

    def _gammas(self, modifier: Entry, name: str, errors: Array | None, kind: str, least: float) -> tuple[Node, ...]:
        """Return a factor for each bin, and note its constraint. One with an error below `least` is constant."""
        listed = modifier.get("parameters", list[str], None) or [f"gamma_{name}_bin_{k}" for k in range(self.n_bins)]
        if len(listed) != self.n_bins:
            raise InputError(f"{modifier.where} has {len(listed)} parameters for {self.n_bins} bins.")
        named = modifier.get("constraints", list[str | None], None)
        self.constraints |= {self.names.resolve(modifier, term): None for term in named or () if term}
        if errors is None:
            return tuple(self.names.variable(gamma, 1.0, 0.0, _FREE_GAMMA_HIGH) for gamma in listed)
        gammas = []
        for gamma, error in zip(listed, errors.tolist(), strict=True):
            is_constant = error <= 0 or error < least or kind == "Const"
            high = 1 + _GAMMA_SIGMAS * error if error > 0 else _FREE_GAMMA_HIGH
            gammas.append(self.names.variable(gamma, 1.0, 0.0, high, is_constant=is_constant))
            if named is None and error > 1e-150 and kind != "Const":
                is_poisson = kind == "Poisson"
                term = poisson_constraint(gammas[-1], 1 / (error * error)) if is_poisson else None
                term = self.names.nodes.setdefault(
                    f"{gamma}_constraint", term or _gaussian(gammas[-1], number(1.0), error)
                )
                self.constraints[term] = None
        return tuple(gammas)
