"""A model as a HistFactory workspace in pyhf's JSON, where that format can hold the same likelihood."""

from collections import Counter
from math import isfinite
from typing import Any

import numpy as np

from limitscan.errors import InputError, located
from limitscan.model.spec import MU, STRENGTH, Array, Channel, Gaussian, Model, Parameter, PerBin, Poisson, Sample
from limitscan.outputs.documents.histfactory.exactness import bounds_before_clipping, plain_samples

Json = dict[str, Any]

# JSON has no infinity. An open range ends this many times the parameter's size away.
_FAR = 1000.0
_PER_BIN_TYPES = {"gaussian": "staterror", "poisson": "shapesys", "free": "shapefactor"}


def to_workspace(model: Model) -> Json:
    """Return the workspace, or raise an `InputError` that says which part of the model it cannot hold."""
    with located("HistFactory cannot hold this model exactly"):
        return _Writer(model).workspace()


def unused(name: str, taken: set[str]) -> str:
    """Return the name, numbered if it is taken, and take it."""
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    taken.add(free)
    return free


def _modifier(name: str, kind: str, data: Any = None) -> Json:
    return {"name": name, "type": kind, "data": data}


def _finite(low: float, high: float, start: float) -> list[float]:
    reach = _FAR * (abs(start) or 1.0)
    return [low if isfinite(low) else start - reach, high if isfinite(high) else start + reach]


def _strength(model: Model) -> Json:
    """Return the settings of mu: those that the model declares, with an open end far beyond any limit."""
    mu, far = model.parameters.get(MU, STRENGTH), largest_mu(model)
    low = mu.low if isfinite(mu.low) else min(mu.init, mu.high, 0.0) - far
    high = mu.high if isfinite(mu.high) else max(far, 10 * mu.init, 10 * low)
    return {"inits": [min(max(mu.init, low), high)], "bounds": [[low, high]]} | ({"fixed": True} if mu.fixed else {})


class _Writer:
    def __init__(self, model: Model) -> None:
        if model.penalties:
            raise InputError(f"{model.penalties[0]} is a term of the likelihood that HistFactory does not have.")
        self.model = model
        self.bounds = bounds_before_clipping(model)
        self.names = set(model.parameters)
        self.poi = unused("mu", self.names)
        self.types: dict[str, str] = {}
        self.settings: dict[str, Json] = {self.poi: _strength(model)}

    def workspace(self) -> Json:
        channels, observations = [], []
        for channel in self.model.channels:
            with located(f"channel {channel.name}"):
                observations.append({"name": channel.name, "data": _counts(channel).tolist()})
                channels.append({"name": channel.name, "samples": self._samples(channel)})
        taken = {channel.name for channel in self.model.channels}
        for name in self.types:
            # A control count is one more bin, in which a normfactor multiplies the rate.
            if isinstance(control := self.model.parameters[name].constraint, Poisson):
                sample = {"name": "control", "data": [control.rate], "modifiers": [_modifier(name, "normfactor")]}
                channels.append({"name": unused(f"{name}_control", taken), "samples": [sample]})
                observations.append({"name": channels[-1]["name"], "data": [control.count]})
        parameters = [{"name": name, **settings} for name, settings in self.settings.items()]
        measurement = {"name": "limitscan", "config": {"poi": self.poi, "parameters": parameters}}
        return {"channels": channels, "observations": observations, "measurements": [measurement], "version": "1.0.0"}

    def _samples(self, channel: Channel) -> list[Json]:
        written: list[list[Json]] = []
        taken: set[str] = set()
        for sample in channel.samples:
            with located(f"sample {sample.name}"):
                written.append([self._sample(part, taken) for part in plain_samples(sample, self.bounds)])
        for per_bin in channel.per_bin:
            self._add_per_bin(per_bin, [part for position in per_bin.samples for part in written[position]])
        return [part for parts in written for part in parts]

    def _sample(self, sample: Sample, taken: set[str]) -> Json:
        modifiers = [self._scale(name) for name in sample.scales]
        if factors := sample.factors:
            for name, up, down in zip(factors.names, factors.up.tolist(), factors.down.tolist(), strict=True):
                modifiers.append(_modifier(self._alpha(name), "normsys", {"hi": up, "lo": down}))
        if morphs := sample.morphs:
            for name, slope, bend in zip(morphs.names, morphs.slope, morphs.bend, strict=True):
                up, down = (sample.yields + bend + slope).tolist(), (sample.yields + bend - slope).tolist()
                modifiers.append(_modifier(self._alpha(name), "histosys", {"hi_data": up, "lo_data": down}))
        for (name, kind), times in Counter((modifier["name"], modifier["type"]) for modifier in modifiers).items():
            if times > 1:
                raise InputError(f"{name} acts on it {times} times, but a sample has one {kind} of a name.")
        return {"name": unused(sample.name, taken), "data": sample.yields.tolist(), "modifiers": modifiers}

    def _scale(self, name: str) -> Json:
        if name == MU:
            return _modifier(self.poi, "normfactor")
        if name not in self.model.parameters:
            raise InputError(f"it is multiplied by {name}, which is a formula.")
        constraint = self.model.parameters[name].constraint
        if not isinstance(constraint, Gaussian) or self.model.parameters[name].fixed:
            self._declare(name, name, "normfactor", {})
            return _modifier(name, "normfactor")
        # The one factor that HistFactory constrains with a Gaussian must be called lumi.
        is_taken = (name != "lumi" and "lumi" in self.names) or "lumi" in self.types.values()
        if constraint.sigma_below or (is_taken and self.types.get(name) != "lumi"):
            raise InputError(f"the factor {name} has a Gaussian constraint, which only one symmetric `lumi` can have.")
        self.names.add("lumi")
        self._declare(name, "lumi", "lumi", {"auxdata": [constraint.centre], "sigmas": [constraint.sigma]})
        return _modifier("lumi", "lumi")

    def _alpha(self, name: str) -> str:
        parameter = self.model.parameters.get(name, Parameter(0.0))
        constraint = Gaussian(parameter.init) if parameter.fixed else parameter.constraint
        if not isinstance(constraint, Gaussian) or constraint.sigma != 1 or constraint.sigma_below:
            raise InputError(f"{name} is not constrained by a unit Gaussian, as every normsys and histosys is.")
        self._declare(name, name, "alpha", {"auxdata": [constraint.centre]})
        return name

    def _declare(self, name: str, written_name: str, kind: str, constraint: Json) -> None:
        if self.types.setdefault(name, kind) != kind:
            raise InputError(f"{name} is both a factor and the parameter of an interpolation.")
        parameter = self.model.parameters[name]
        bounds = _finite(*self.bounds[name], parameter.init)
        self.settings[written_name] = {"inits": [parameter.init], "bounds": [bounds], "fixed": parameter.fixed}
        self.settings[written_name] |= constraint

    def _add_per_bin(self, per_bin: PerBin, samples: list[Json]) -> None:
        if per_bin.kind == "shift":
            raise InputError("its autoMCStats adds to the yields, where a staterror multiplies them.")
        yields = np.array([sample["data"] for sample in samples])
        errors = _errors(per_bin, yields)
        name = ""
        for sample, row in zip(samples, errors, strict=True):
            if not name or per_bin.kind == "poisson":  # samples cannot share a shapesys
                name = unused(per_bin.name, self.names)
                bounds = _finite(max(per_bin.low, 1e-10), per_bin.high, 1.0)
                self.settings[name] = {"bounds": [bounds] * len(row)} | ({"fixed": True} if per_bin.fixed else {})
            if per_bin.kind == "free":
                self.settings[name]["inits"] = per_bin.size.tolist()
            data = None if per_bin.kind == "free" else row.tolist()
            sample["modifiers"].append(_modifier(name, _PER_BIN_TYPES[per_bin.kind], data))


def _errors(per_bin: PerBin, yields: Array) -> Array:
    """Return the errors, by sample and bin, from which pyhf works out the constraints that `per_bin` has."""
    acts, total = per_bin.size > 0, yields.sum(axis=0)
    if per_bin.kind == "free":
        is_possible = bool(acts.all())
    else:
        is_shared = per_bin.kind == "poisson" and (np.count_nonzero(yields, axis=0)[acts] > 1).any()
        is_possible = bool((total[acts] > 0).all() and not is_shared)
    if not is_possible:
        raise InputError(f"no {_PER_BIN_TYPES[per_bin.kind]} acts on the bins and samples that {per_bin.name} does.")
    if per_bin.kind == "poisson":
        return np.divide(yields, np.sqrt(per_bin.size), out=np.zeros_like(yields), where=acts)
    shares = np.divide(np.abs(yields), np.abs(yields).sum(axis=0), out=np.zeros_like(yields), where=acts)
    return per_bin.size * np.abs(total) * np.sqrt(shares)


def _counts(channel: Channel) -> Array:
    if channel.sigmas is not None or channel.weights is not None:
        raise InputError("it does not count events in bins.")
    if channel.gaps:
        raise InputError("its range has gaps.")
    if channel.observed is None or channel.hidden:
        raise InputError("it is blinded or a projection, and a workspace needs data.")
    return channel.observed


def largest_mu(model: Model) -> float:
    """Return a bound on the signal strength well above any limit: its best bin would hold ten times too much."""
    reach = 0.0
    for channel in model.channels:
        signal = sum((s.yields for s in channel.samples if s.is_signal), np.zeros(channel.n_bins))
        counts = np.abs(signal * 0 if channel.observed is None else channel.observed)
        reach = max(reach, float((signal / (counts + 3 * np.sqrt(counts) + 3)).max()))
    return max(10.0, 10 / reach) if reach else 10.0
