"""Counting and binned channels that are written out in the config."""

import numpy as np

from limitscan.config.channels import TypedSettings
from limitscan.errors import InputError
from limitscan.inputs.grid import Point
from limitscan.inputs.reader import ChannelReader
from limitscan.inputs.typed.samples import Part, SampleReader
from limitscan.inputs.values import Values, bind, bind_absolute
from limitscan.model.spec import Array, Channel, Model, Parameter, PerBin

_GAMMA_MAX = 10.0  # HistFactory's bound on a per-bin factor


def relative_errors(yields: list[Array], errors: list[Array]) -> Array:
    """Return the width of the one factor a bin that these samples share, as for HistFactory's `staterror`."""
    total, error = sum(yields[1:], yields[0]), np.sqrt(sum(error * error for error in errors))
    return error / np.where(total > 0, total, np.inf)


class Reader(ChannelReader[TypedSettings]):
    Settings = TypedSettings

    def prepare(self) -> None:
        settings, context = self.settings, self.context
        self.observed: Values | None = None
        if not self.is_blind():
            if settings.observed is None:
                raise InputError(f"{self.where}.observed is missing. Give the data, or add blind: [{self.name}].")
            self.observed = bind_absolute(settings.observed, f"{self.where}.observed", context)
        scale = bind(settings.scale, f"{self.where}.scale", context) if settings.scale else None
        listed = [("signal", "signal", settings.signal)] if settings.signal else []
        listed += [(name, f"signals.{name}", sample) for name, sample in settings.signals.items()]
        listed = [entry for entry in listed if self.keeps_signal(entry[0])]
        self.signals.check_all_matched()
        listed += [(name, f"backgrounds.{name}", sample) for name, sample in settings.backgrounds.items()]
        self.samples = [
            SampleReader(name, sample, f"{self.where}.{key}", context, scale, is_signal=key.startswith("signal"))
            for name, key, sample in listed
        ]

    def has(self, point: Point) -> bool:
        return all(sample.yields.find(point) is not None for sample in self.samples)

    def model(self, point: Point) -> Model:
        parts = [sample.at(point) for sample in self.samples]
        observed = self.observed.at(point) if self.observed else None
        self._check_bins(point, parts, observed)
        parameters: dict[str, Parameter] = {}
        for reader, part in zip(self.samples, parts, strict=True):
            for name, parameter in part.parameters.items():
                if parameters.setdefault(name, parameter) != parameter:
                    raise InputError(
                        f"{reader.where}.uncertainties.{name} is of another kind, or has another control count, than "
                        f"{name} on an earlier sample. One name is one parameter: rename one of them."
                    )
        samples = tuple([sample for part in parts for sample in part.samples])
        return Model((Channel(self.name, observed, samples, self._per_bin(parts)),), parameters)

    def _check_bins(self, point: Point, parts: list[Part], observed: Array | None) -> None:
        n_bins = len(parts[0].yields if observed is None else observed)
        for reader, part in zip(self.samples, parts, strict=True):
            if len(part.yields) != n_bins:
                other = "observed" if self.observed else self.samples[0].where
                advice = " Does the table have a column for each axis?" if "(" in reader.yields.where else ""
                raise reader.yields.error(point, f" has {len(part.yields)} bins, but {other} has {n_bins}.{advice}")

    def _per_bin(self, parts: list[Part]) -> tuple[PerBin, ...]:
        if all(part.mc_errors is None and not part.controls for part in parts):
            return ()
        per_bin: dict[str, PerBin] = {}
        simulated: list[int] = []
        start = 0
        for part in parts:
            positions = tuple(range(start, start := start + len(part.samples)))
            simulated += positions if part.mc_errors is not None else ()
            for name, counts in part.controls.items():
                earlier = per_bin.get(name, PerBin(name, "poisson", (), counts))
                if not np.array_equal(earlier.size, counts):
                    raise InputError(f"{self.where}: {name} has different control_events on two samples. Rename one.")
                per_bin[name] = PerBin(name, "poisson", earlier.samples + positions, counts, low=0.0)
        if not simulated:
            return tuple(per_bin.values())
        widths = relative_errors(
            [part.yields for part in parts if part.mc_errors is not None],
            [part.mc_errors for part in parts if part.mc_errors is not None],
        )
        mc_errors = PerBin(f"mc_errors_{self.name}", "gaussian", tuple(simulated), widths, low=0.0, high=_GAMMA_MAX)
        return (*per_bin.values(), mc_errors)
