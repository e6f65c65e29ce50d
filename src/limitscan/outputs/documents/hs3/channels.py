"""A channel as a distribution and its data.

Counts are a `histfactory_dist`, in which a `custom` modifier stands for all that HistFactory has no word for.
"""

from collections.abc import Callable, Iterator
from math import log

import numpy as np

from limitscan.errors import InputError, located
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.rows import row_weights
from limitscan.model.spec import Array, Channel, Factors, Gaussian, Parameter, PerBin, Sample
from limitscan.outputs.documents.histfactory.exactness import lowest_yields
from limitscan.outputs.documents.histfactory.workspace import Json
from limitscan.outputs.documents.hs3.functions import Functions, axis
from limitscan.outputs.documents.hs3.parameters import Parameters
from limitscan.outputs.documents.hs3.templates import template

_EVENTS_SHARE = 1e-6  # of the range, which the bins of all events take together
_ROUNDING = 1e-12
_NO_VARIANCE = 1e-30  # under a square root, whose slope at 0 is infinite


def _custom(name: str) -> Json:
    return {"name": name, "type": "custom"}


class ChannelWriter:
    def __init__(self, channel: Channel, functions: Functions, parameters: Parameters) -> None:
        if channel.tabulated:
            raise InputError("it is a table of ln L, which has no distribution of data.")
        if channel.observed is None or np.isnan(channel.observed).any():
            raise InputError("it is blinded or a projection, and a likelihood needs data.")
        self.channel, self.observed, self.functions, self.parameters = channel, channel.observed, functions, parameters
        self.name = functions.new_name(channel.name)
        self.axis = axis(functions.new_name(f"obs_x_{self.name}"), channel.n_bins)
        self.gammas = [(per_bin, parameters.per_bin(per_bin, self.name)) for per_bin in channel.per_bin]
        self._norms: dict[int, list[str]] = {}

    def written(self) -> tuple[str, Json]:
        """Return the name of the distribution, and the data without their name."""
        return self._counts() if self.channel.sigmas is None else self._measurements(self.channel.sigmas)

    def _counts(self) -> tuple[str, Json]:
        sizes, samples = self._sizes(), list[Json]()
        for position, sample in enumerate(self.channel.samples):
            with located(f"sample {sample.name}"):
                contents, modifiers = self._template(sample, sizes)
                modifiers += self._modifiers(position)
            name = self.functions.new_name(f"{sample.name}_{self.name}")
            samples.append({"name": name, "data": {"contents": contents.tolist()}, "modifiers": modifiers})
        for per_bin, names in self.gammas:
            is_constrained = per_bin.kind in ("gaussian", "poisson")
            modifier = self.parameters.shapesys(per_bin, names) if is_constrained else None
            modifier = modifier or _custom(self.functions.steps(per_bin.name, names, self.axis))
            if per_bin.kind == "shift":
                modifiers = [
                    modifier,
                    _custom(self.functions.function(per_bin.name, self._width(per_bin, self._product), self.axis)),
                ]
                name = self.functions.new_name(f"{per_bin.name}_shift")
                samples.append({"name": name, "data": {"contents": sizes.tolist()}, "modifiers": modifiers})
            for position in per_bin.samples if per_bin.kind != "shift" else ():
                samples[position]["modifiers"].append(modifier)
        name = self.parameters.distribution(f"pdf_{self.name}", "histfactory_dist", axes=[self.axis], samples=samples)
        return name, {"type": "binned", "axes": [self.axis], "contents": self.observed.tolist()}

    def _sizes(self) -> Array:
        """Return each row's part of the expected events. An event gets a bin so small that only its density counts."""
        weights, sizes = self.channel.weights, row_weights(self.channel)
        if weights is None:
            return sizes
        return np.where(weights > 0, sizes, _EVENTS_SHARE * weights.sum() / max(np.sum(weights == 0), 1))

    def _template(self, sample: Sample, sizes: Array) -> tuple[Array, list[Json]]:
        morphs, model = sample.morphs, self.functions.model
        if not (morphs or sample.peak or sample.shape or sample.link == "clipped"):
            return sample.yields * sizes, []
        bounds = {name: (parameter.low, parameter.high) for name, parameter in model.parameters.items()}
        stays_positive = bool(lowest_yields(sample, bounds).min() >= 0)
        if not morphs or (sizes != 1).any() or not _is_polynomial(sample, stays_positive):
            value = template(sample)
            if value.value is not None:
                return value.value * sizes, []
            return sizes, [_custom(self.functions.function(sample.name, value, self.axis))]
        ups, downs = (sample.yields + morphs.bend + sign * morphs.slope for sign in (1, -1))
        is_clipped = sample.link == "clipped"  # as every histosys is in ROOT
        if (is_clipped or stays_positive) and all(map(self._is_alpha, morphs.names)):
            data = (
                {"hi": {"contents": up.tolist()}, "lo": {"contents": down.tolist()}}
                for up, down in zip(ups, downs, strict=True)
            )
            named = map(self.parameters.attached, morphs.names)
            return sample.yields, [
                keys | {"type": "histosys", "data": own} for keys, own in zip(named, data, strict=True)
            ]
        high, low, (nominal,) = (
            [self.functions.histogram(row, self.axis) for row in rows] for rows in (ups, downs, [sample.yields])
        )
        keys = {"vars": list(map(self.functions.scalar, morphs.names)), "interpolationCodes": [4] * len(ups)}
        name = self.functions.add(
            sample.name, "interpolation", nom=nominal, high=high, low=low, positiveDefinite=is_clipped, **keys
        )
        return sizes, [_custom(name)]

    def _is_alpha(self, name: str) -> bool:
        parameter = self.functions.model.parameters.get(name)
        return bool(parameter and isinstance(parameter.constraint, Gaussian))

    def _modifiers(self, position: int) -> Iterator[Json]:
        """Yield those of a sample's normalisation."""
        sample, model = self.channel.samples[position], self.functions.model
        for name in dict.fromkeys(sample.scales):
            if model.formula(name) is None and sample.scales.count(name) == 1:
                yield self.parameters.attached(name) | {"type": "normfactor"}
            else:
                yield _custom(self.functions.function(sample.name, ex.named(name) ** sample.scales.count(name)))
        others: list[tuple[str, float, float, int]] = []
        used: set[str] = set()
        for name, up, down, code in _variations(sample):
            if self._is_alpha(name) and name not in used and (code == 4 or abs(up * down - 1) < _ROUNDING):
                used.add(name)
                keys = {"type": "normsys", "data": {"hi": up, "lo": down}}
                yield self.parameters.attached(name) | keys | ({} if code == 4 else {"interpolation": code})
            else:
                others.append((name, up, down, code))
        yield from map(_custom, self._factors(sample.name, others))

    def _factors(self, wish: str, variations: list[tuple[str, float, float, int]]) -> Iterator[str]:
        """Yield functions whose product is that of some `factors` (code 4) and `log_factors` (code 1)."""
        if logs := [ex.log_factor(ex.named(x), log(down), log(up)) for x, up, down, code in variations if code == 1]:
            yield self.functions.function(wish, ex.exp(ex.total(logs)))
        for name, up, down, _ in (variation for variation in variations if variation[3] == 4):
            keys = {"vars": [self.functions.scalar(name)], "nom": 1.0, "high": [up], "low": [down]}
            yield self.functions.add(f"{wish}_{name}", "interpolation0d", interpolationCodes=[4], **keys)

    def _norm(self, position: int) -> list[str]:
        """Return the names whose product is a sample's normalisation."""
        if position not in self._norms:
            sample = self.channel.samples[position]
            factors = self._factors(sample.name, list(_variations(sample)))
            self._norms[position] = [*map(self.functions.scalar, sample.scales), *factors]
        return self._norms[position]

    def _product(self, error: Array, norm: list[str]) -> Expr:
        """Return an error in each bin times a normalisation, as a function of its own that a reader can take apart."""
        factors = [self.functions.histogram(error, self.axis), *norm]
        return self.functions.in_file([self.functions.add(f"{self.name}_error", "product", factors=factors)])

    def _width(self, per_bin: PerBin, times: Callable[[Array, list[str]], Expr]) -> Expr:
        """Return what a `shift` of 1 adds to each bin. With one sample in it, that keeps the normalisation's sign."""
        assert per_bin.errors is not None
        errors = [
            times(row, self._norm(position))
            for position, row in zip(per_bin.samples, per_bin.errors, strict=True)
            if row.any()
        ]
        if len(errors) == 1:
            return errors[0]
        return ex.sqrt(sum((error * error for error in errors), ex.constant(_NO_VARIANCE)))

    def _measurements(self, sigmas: Array) -> tuple[str, Json]:
        """Return a product of Gaussians, whose observables sort by name as ROOT sorts them."""
        functions, terms, axes = self.functions, [], []
        values = [template(sample) for sample in self.channel.samples]
        for per_bin, names in self.gammas:
            self.parameters.constrain_factors(per_bin, names)
        for row, sigma in enumerate(sigmas.tolist()):
            wish = f"{self.name}_{row + 1:0{len(str(len(sigmas)))}}"
            axes.append({"name": functions.new_name(f"obs_{wish}")})
            self.parameters.declare(axes[-1]["name"], Parameter(self.observed[row]))
            mean = functions.add(f"{wish}_mean", "sum", summands=list(self._summands(values, row)) or [0.0])
            terms.append(
                self.parameters.distribution(wish, "gaussian_dist", x=axes[-1]["name"], mean=mean, sigma=sigma)
            )
        name = self.parameters.distribution(f"pdf_{self.name}", "product_dist", factors=terms)
        return name, {"type": "unbinned", "axes": axes, "entries": [self.observed.tolist()]}

    def _summands(self, values: list[Expr], row: int) -> Iterator[str]:
        functions = self.functions
        for position, (sample, value) in enumerate(zip(self.channel.samples, values, strict=True)):
            own = [names[row] for p, names in self.gammas if p.kind != "shift" and position in p.samples]
            size = functions.function(sample.name, value, row=row) if value.value is None else value.value[row].item()
            if size != 0:
                yield functions.add(
                    f"{sample.name}_{self.name}", "product", factors=[size, *self._norm(position), *own]
                )
        for per_bin, names in self.gammas:
            if per_bin.kind == "shift" and per_bin.size[row]:
                widths = self._width(per_bin, lambda error, norm: error * functions.in_file(norm))
                width = functions.function(per_bin.name, widths, row=row)
                yield functions.add(per_bin.name, "product", factors=[names[row], width])


def _variations(sample: Sample) -> Iterator[tuple[str, float, float, int]]:
    """Yield each factor's parameter, its values at +1 and -1, and the nearest code of a FlexibleInterpVar."""
    for factors, code in ((sample.factors, 4), (sample.log_factors, 1)):
        factors = factors or Factors((), np.zeros(0), np.zeros(0))
        yield from (
            (*each, code) for each in zip(factors.names, factors.up.tolist(), factors.down.tolist(), strict=True)
        )


def _is_polynomial(sample: Sample, stays_positive: bool) -> bool:
    """Return whether a sample's morphs are those of HistFactory's code 4."""
    morphs = sample.morphs
    assert morphs
    if sample.link == "log" or (morphs.bend.any(axis=1) & (morphs.steepness != 1)).any():
        return False
    if len(set(morphs.names)) < len(morphs.names):
        return False
    keeps_sum = np.abs([morphs.slope.sum(axis=1), morphs.bend.sum(axis=1)]).max() <= 1e-7 * abs(sample.yields.sum())
    return not sample.normalised or (stays_positive and bool(keeps_sum))
