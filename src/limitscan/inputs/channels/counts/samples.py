"""One typed sample: its values, read once, and the samples that they make at each point."""

from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.config.channels import SampleSettings
from limitscan.config.matrices import AnyMatrix
from limitscan.config.uncertainties import Control, Relative, Sigma
from limitscan.config.values import RootValue, TableValue
from limitscan.errors import InputError
from limitscan.inputs.channels.binning import Binning, Rebinning, binning_of, common_binning
from limitscan.inputs.channels.counts.anchors import Anchored
from limitscan.inputs.channels.counts.effects import UNIT_GAUSSIAN, SampleBuilder
from limitscan.inputs.channels.counts.product import as_product
from limitscan.inputs.channels.counts.uncertainties import bind_uncertainty
from limitscan.inputs.channels.interpolation import Interpolation, interpolated_axis
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.files.matrices import independent_shifts, read_covariance
from limitscan.inputs.points.grid import Key, Point
from limitscan.inputs.values import Values, bind, bind_absolute, bind_histogram_errors, check_no_axis_is_overlooked
from limitscan.model.spec import Array, Parameter, Sample


class Part(NamedTuple):
    """What a typed sample adds to its channel at one point."""

    yields: Array
    samples: list[Sample]
    parameters: dict[str, Parameter]
    mc_errors: Array | None
    controls: dict[str, Array]  # per-bin control counts
    binning: Binning | None = None


def _bind_errors(given: SampleSettings, where: str, yields_key: str, source: Interpolation) -> Values | None:
    """Return the simulation's errors: as given, or else those that a histogram of yields stores."""
    if isinstance(given.mc_errors, RootValue):
        return source.bind(bind_histogram_errors, given.mc_errors, f"{where}.mc_errors", "events")
    if isinstance(given.yields, RootValue) and given.mc_errors is None:
        return source.bind(partial(bind_histogram_errors, only_stored=True), given.yields, yields_key, "events")
    return source.bind(bind, given.mc_errors, f"{where}.mc_errors", "events") if given.mc_errors else None


def _shifts(covariance: AnyMatrix, where: str, context: Context) -> dict[str, Array]:
    shifts = independent_shifts(*read_covariance(covariance, f"{where}.covariance", context))
    return {f"covariance_{k}@{where.removeprefix('channels.')}": shift for k, shift in enumerate(shifts, 1)}


class SampleReader:
    """Builds a sample once for all the points at which its values are the same."""

    def __init__(
        self,
        name: str,
        given: SampleSettings,
        where: str,
        context: Context,
        scale: Values | None,
        *,
        strength: str | None,
        bins: Rebinning | None = None,
        is_product: bool = False,
    ) -> None:
        """With anchors, another `interpolation` or `is_product`, the uncertainties are all in the sample's `shape`."""
        self.name, self.where, self.scale, self.strength, self.bins = name, where, scale, strength, bins
        along = interpolated_axis(given.interpolate, where, context), context, bins and bins.edges
        self._anchored = Anchored(given, *along) if given.anchors else None
        source = self._anchored or Interpolation(*along)
        self._rule = given.interpolation
        self._is_product = is_product or bool(given.anchors) or self._rule != "smooth"
        key = f"{where}.yields" if given.model_fields_set - {"interpolate"} != {"yields"} else where
        self.yields = source.bind(bind_absolute, given.yields, key, "events")
        self.mc_errors = _bind_errors(given, where, key, source)
        self.errors_are_optional = given.mc_errors is None
        if strength and isinstance(given.yields, TableValue):
            check_no_axis_is_overlooked(given.yields, self.yields, context)
        for uncertainty in (*(given.uncertainties or ()), *given.anchors):
            context.check_spelling(uncertainty, f"{where}.uncertainties")
        if given.covariance and self._is_product:
            raise InputError(f"{where}: covariance cannot go with anchors, interpolation or log_likelihood.")
        self.uncertainties = {
            name: bind_uncertainty(form, f"{where}.uncertainties.{name}", source)
            for name, form in (given.uncertainties or {}).items()
        }
        self.shifts = _shifts(given.covariance, where, context) if given.covariance else {}
        used = [self.yields, self.mc_errors, scale, *(v for u in self.uncertainties.values() for v in u.values)]
        self.axes = tuple({axis for values in used if values for axis in values.axes})
        self._histograms = [values for values in used if values and values.bins]
        self.is_shared = not self.axes or len(self.axes) < len(context.grid.axes)
        # Uncertainties that are one factor, the same at every point, do not depend on the yields either.
        self.only_yields_vary = not (self.mc_errors or self.shifts or bins or self._is_product) and all(
            not values.axes and not isinstance(form, Sigma | Control) and (values.percent or isinstance(form, Relative))
            for form, all_values in self.uncertainties.values()
            for values in all_values
        )
        self._parts: dict[Key, Part] = {}
        self._last: Part | None = None

    def has(self, point: Point) -> bool:
        return self.yields.find(point) is not None

    def at(self, point: Point) -> Part:
        if not self.is_shared:
            return self._build(point)
        key = tuple([point[axis] for axis in self.axes])
        if key not in self._parts:
            self._parts[key] = self._build(point)
        return self._parts[key]

    def _build(self, point: Point) -> Part:
        yields, last = self.bins.checked(self.yields, point) if self.bins else self.yields.at(point), self._last
        binning = common_binning(binning_of(values, point) for values in self._histograms) if self._histograms else None
        if last and len(yields) == len(last.yields):
            return Part(yields, [replace(last.samples[0], yields=yields)], last.parameters, None, {}, binning)
        builder = SampleBuilder(
            point, yields, self.scale.one(point) if self.scale else 1.0, [self.strength] if self.strength else []
        )
        errors = builder.width(self.mc_errors) if self.mc_errors else None
        if errors is not None and self.errors_are_optional and not errors.any():
            errors = None
        for name, uncertainty in self.uncertainties.items():
            builder.add(name, uncertainty)
        builder.add_shifts(self.shifts, self.where)
        anchors = self._anchored.anchors if self._anchored else {}
        if self._anchored:
            builder.templates = self._anchored.templates(point)
            if any(builder.parameters.setdefault(name, UNIT_GAUSSIAN) != UNIT_GAUSSIAN for name in anchors):
                raise InputError(f"{self.where}: a parameter under anchors is Gaussian, but not under uncertainties.")
        if self.bins and len(self.bins.starts) < len(yields):
            builder.rebin(self.bins)
            yields, errors = builder.yields, None if errors is None else np.sqrt(self.bins.merged(errors**2))
        if self._is_product:
            samples = [as_product(builder, self.name, anchors, self._rule)]
        else:
            samples = builder.samples(self.name, self.where)
        part = Part(yields, samples, builder.parameters, errors, builder.controls, binning)
        if self.only_yields_vary and len(part.samples) == 1:
            self._last = part
        return part
