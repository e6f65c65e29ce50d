"""HistFactory JSON: one workspace a point, or a background workspace with a patchset or one patch a point."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from pydantic import model_validator

from limitscan.config.base import Name
from limitscan.config.channels import ImportSettings
from limitscan.config.points import Listing
from limitscan.errors import InputError, located
from limitscan.inputs.channels.histfactory.assemble import ReadChannel, assemble, with_only
from limitscan.inputs.channels.histfactory.parameters import by_name
from limitscan.inputs.channels.histfactory.patches import Operation, Patchset, apply_patch
from limitscan.inputs.channels.histfactory.samples import read_sample
from limitscan.inputs.channels.histfactory.workspace import (
    ChannelText,
    Measurement,
    Observation,
    Workspace,
    decode,
    digest,
    read_json,
    read_workspace,
)
from limitscan.inputs.channels.reader import ChannelReader, Context
from limitscan.inputs.points.grid import Key, Point
from limitscan.inputs.points.patterns import FilePattern
from limitscan.model.spec import MU, Array, Model, Sample
from limitscan.words import suggestion


class HistFactorySettings(ImportSettings):
    """A HistFactory model in pyhf's JSON."""

    histfactory: Name
    """The workspace. With `{mass}` in its path there is one for each point."""
    patchset: Name | None = None
    """A pyhf patchset, of which each patch is a point."""
    patch: Name | None = None
    """A JSON patch for each point, with the axes in its path, such as `patch_{mass}.json`."""
    axes: dict[str, Name] = {}
    """Your names for the patchset's labels, as `{name: label}`."""
    verify: bool = True
    """Whether to refuse a workspace that is not the one for which the patchset was made."""
    measurement: Name | None = None
    """The measurement to use. By default the first."""
    poi: Name | None = None
    """The `normfactor` that is the signal strength. By default the measurement's."""

    @model_validator(mode="after")
    def _one_source_of_patches(self) -> Self:
        if self.patchset and self.patch:
            raise ValueError("give patchset or patch, not both")
        if self.axes and not self.patchset:
            raise ValueError("axes names the labels of a patchset, but there is none")
        return self


def _check_distinct(names: list[str], what: str) -> None:
    if len(set(names)) < len(names):
        raise InputError(f"there are two {what} named {next(n for n in names if names.count(n) > 1)}. Rename one.")


class Reader(ChannelReader[HistFactorySettings]):
    Settings = HistFactorySettings

    def __init__(self, name: str, given: dict[str, Any], context: Context) -> None:
        super().__init__(name, given, context)
        self.workspaces = FilePattern(self.settings.histfactory, context)
        self.patches = FilePattern(self.settings.patch, context) if self.settings.patch else None
        # Points share their background through these: a sample is built once for each distinct text.
        self._read_sample = lru_cache(4096)(read_sample)
        self._read_workspace = lru_cache(4)(self._workspace)

    @cached_property
    def patchset(self) -> Patchset | None:
        sources, name = self.context.sources, self.settings.patchset
        return read_json(sources.path(name), sources, Patchset) if name else None

    def _patchset_points(self, patchset: Patchset) -> Listing:
        labels = patchset.metadata.labels
        for label in self.settings.axes.values():
            if label not in labels:
                raise InputError(f"axes: the patchset has no label {label}. {suggestion(label, labels)}")
        for patch in patchset.patches:
            if len(patch.metadata.values) != len(labels):
                raise InputError(
                    f"patch {patch.metadata.name} does not have one value for each of {', '.join(labels)}."
                )
        axes = {label: axis for axis, label in self.settings.axes.items()}
        rows = [tuple(map(str, patch.metadata.values)) for patch in patchset.patches]
        return Listing(tuple(axes.get(label, label) for label in labels), rows)

    def offered(self) -> Listing | None:
        if self.patchset:
            return self._patchset_points(self.patchset)
        return (self.patches and self.patches.offered()) or self.workspaces.offered()

    def prepare(self) -> None:
        self._axes: tuple[str, ...] = ()
        self._positions: dict[Key, list[int]] = {(): []}
        if self.patchset:
            listing = self._patchset_points(self.patchset)
            self._axes, self._positions = listing.axes, self.context.grid.positions(listing)

    def has(self, point: Point) -> bool:
        in_patchset = tuple(point[axis] for axis in self._axes) in self._positions
        return in_patchset and self.workspaces.has(point) and (self.patches is None or self.patches.has(point))

    def model(self, point: Point) -> Model:
        with located(self.where):
            path = self.workspaces.path(point)
            workspace = self._read_workspace(path)
            patch_label, operations = self._patch(point)
            with located(self.context.sources.label(path) + patch_label):
                if self._hides_data(workspace):
                    operations = [o for o in operations if o.op != "test" or not o.path.startswith("/observations")]
                model = self._model(apply_patch(workspace, operations) if operations else workspace)
                return self._with_signal(model, operations)

    def _with_signal(self, model: Model, operations: list[Operation]) -> Model:
        """Give a signal of 0 to a point whose files leave the signal out, as they do where no event was selected."""
        is_signal_point = self.patches or self.patchset or self.workspaces.axes
        if not is_signal_point or any(sample.is_signal for channel in model.channels for sample in channel.samples):
            return model
        if not self.settings.only_signals and any(b'"normfactor"' in bytes(o.value) for o in operations):
            raise InputError("no sample has the parameter of interest. Name the signal's normfactor with poi.")
        channels = (
            replace(channel, samples=(*channel.samples, Sample("signal", np.zeros(channel.n_bins), (MU,))))
            for channel in model.channels
        )
        return replace(model, channels=tuple(channels))

    def _hides_data(self, workspace: Workspace) -> bool:
        return any(self.is_blind(channel.name) for channel in workspace.channels)

    def _workspace(self, path: Path) -> Workspace:
        workspace = read_workspace(path, self.context.sources)
        wanted = self.patchset.metadata.digests.get("sha256") if self.patchset and self.settings.verify else None
        # The digest covers the data, so checking it would tell something about blinded ones.
        if wanted and not self._hides_data(workspace) and digest(path, self.context.sources) != wanted:
            raise InputError(
                f"{self.settings.patchset} was made for another workspace than {self.context.sources.label(path)}: "
                "the sha256 digests differ. If you edited the workspace on purpose, add verify: false."
            )
        return workspace

    def _patch(self, point: Point) -> tuple[str, list[Operation]]:
        sources = self.context.sources
        if self.patches:
            path = self.patches.path(point)
            return f" with {sources.label(path)}", read_json(path, sources, list[Operation])
        if not self.patchset:
            return "", []
        found = [self.patchset.patches[i] for i in self._positions.get(tuple(point[a] for a in self._axes), [])]
        if len(found) != 1:
            problem = "several patches" if found else "no patch"
            raise InputError(f"{self.settings.patchset} has {problem} for {self.context.grid.describe(point)}.")
        return f" with the patch {found[0].metadata.name}", found[0].patch

    def _measurement(self, workspace: Workspace) -> Measurement:
        measurements = decode(workspace.measurements, list[Measurement])
        wanted = self.settings.measurement
        for measurement in measurements:
            if wanted in (None, measurement.name):
                return measurement
        raise InputError(
            f"no measurement {wanted or 'is given'}. {suggestion(wanted or '', [m.name for m in measurements])}"
        )

    def _model(self, workspace: Workspace) -> Model:
        config = self._measurement(workspace).config
        poi = self.settings.poi or config.poi
        observations = decode(workspace.observations, list[Observation])
        _check_distinct([channel.name for channel in workspace.channels], "channels")
        kept = self.kept_channels([channel.name for channel in workspace.channels])
        channels = []
        for text in workspace.channels:
            with located(f"channel {text.name}"):
                channels.append(self._channel(text, observations if text.name in kept else None, poi))
        # All channels are assembled, since a measurement's lists of per-bin settings run through them all.
        model = assemble([channel for channel in channels if channel.samples], by_name(config.parameters), self.name)
        if poi in model.parameters:
            raise InputError(f"the parameter of interest, {poi}, is not a normfactor. Name the signal's with poi.")
        return model if len(kept) == len(channels) else with_only(model, kept)

    def _channel(self, text: ChannelText, observations: list[Observation] | None, poi: str) -> ReadChannel:
        samples = [self._read_sample(sample, poi) for sample in text.samples]
        if not samples:
            raise InputError("it has no samples.")
        _check_distinct([read.sample.name for read in samples], "samples")
        observed = None if observations is None or self.is_blind(text.name) else self._observed(text.name, observations)
        n_bins = len(samples[0].sample.yields)
        for read in samples:
            if len(read.sample.yields) != n_bins:
                first = samples[0].sample.name
                raise InputError(f"{read.sample.name} has {len(read.sample.yields)} bins, but {first} has {n_bins}.")
        if observed is not None and len(observed) != n_bins:
            raise InputError(f"its observation has {len(observed)} bins, but its samples have {n_bins}.")
        kept = [read for read in samples if not read.sample.is_signal or self.keeps_signal(read.sample.name)]
        return ReadChannel(text.name, observed, kept)

    def _observed(self, channel: str, observations: list[Observation]) -> Array:
        found = [observation for observation in observations if observation.name == channel]
        if len(found) != 1:
            raise InputError(f"it has {len(found)} observations. Give it one, or add it to blind.")
        with located("its observation"):
            return np.array(decode(found[0].data, list[float]))
