"""A published likelihood: for each bin, a table of ln L against the prediction."""

from typing import Literal, NamedTuple, Self

import numpy as np
from msgspec.structs import replace
from pydantic import model_validator

from limitscan.config.base import Name
from limitscan.config.channels import TypedSettings
from limitscan.config.values import TableValue
from limitscan.errors import InputError, located
from limitscan.inputs.channels.counts.reader import assemble, listed_samples
from limitscan.inputs.channels.counts.samples import SampleReader
from limitscan.inputs.channels.reader import ChannelReader
from limitscan.inputs.files.tables.rows import selected_rows
from limitscan.inputs.files.tables.table import Table
from limitscan.inputs.files.tables.values import axis_columns, coordinates_in, numbers_in
from limitscan.inputs.points.grid import Key, Point, as_number
from limitscan.model.curves.interpolants import through_points
from limitscan.model.expressions import Node, constant, formula, from_program, named, product, take, total
from limitscan.model.spec import Array, Channel, Model, Sample

_NEGLIGIBLE = 0.01  # a change in ln L, by which a table may be continued below its first row


class LikelihoodTable(TableValue):
    """A table of ln L against the predicted value, for each bin."""

    column: Name
    """The column of ln L, up to a constant for each bin."""
    scale: float = 1.0
    """The factor that turns the column into ln L: −1 if it holds −ln L, and −0.5 for −2 ln L or χ²."""
    prediction: Name
    """The column of the predicted value, which is the sum of the channel's samples."""
    interpolation: Literal["cubic", "linear"] = "cubic"
    """How ln L is interpolated between rows."""


class TabulatedSettings(TypedSettings):
    """A published likelihood, given as a table in place of data."""

    log_likelihood: LikelihoodTable
    """The table of ln L. The channel then has no `observed`."""

    @model_validator(mode="after")
    def _has_samples(self) -> Self:
        if not (self.signal or self.signals or self.backgrounds):
            raise ValueError("signal is missing. Give what μ = 1 predicts in each bin")
        if self.observed is not None:
            raise ValueError("log_likelihood already holds the data. Remove observed")
        return self


class _Bin(NamedTuple):
    """-ln L above its least value, at rising predictions."""

    predictions: Array
    nll: Array

    @property
    def width(self) -> float:
        """Roughly one standard deviation, which sets the scale of searches."""
        best = self.nll.argmin()
        roots = np.sqrt(2 * np.maximum.accumulate(self.nll[best:]))
        beyond = min(int(roots.searchsorted(1.0)), len(roots) - 1)
        distance = self.predictions[best + beyond] - self.predictions[best]
        return float(distance / max(roots[beyond], 1.0) or np.ptp(self.predictions))

    @property
    def ends(self) -> tuple[float, float]:
        """Where it is known. A table that starts just above 0, as on a logarithmic grid, also serves for 0."""
        first, second, *_, last = self.predictions.tolist()
        reaches_zero = 0 < first * abs(self.nll[1] - self.nll[0]) <= _NEGLIGIBLE * (second - first)
        return 0.0 if reaches_zero else first, last


def _read_bin(table: Table, rows: list[int], given: LikelihoodTable) -> _Bin:
    (predictions, _), (values, _) = (numbers_in(table, rows, title) for title in (given.prediction, given.column))
    order = np.argsort(predictions, kind="stable")
    for index in order[1:][np.diff(predictions[order]) == 0]:
        raise InputError(
            f"{table.place(rows[index])}: this prediction comes twice. Pick rows with where, or tell the bins apart by "
            "a column `bin`."
        )
    if len(rows) < 3:
        raise InputError(f"{table.place(rows[0])}: a bin needs ln L at three predictions or more.")
    nll = -given.scale * values[order]
    return _Bin(predictions[order], nll - nll.min())


def _read_bins(table: Table, rows: list[int], given: LikelihoodTable) -> list[_Bin]:
    """Return the bins in the order of their numbers, or else of their rows."""
    by_label: dict[float | str, list[int]] = {}
    column = table.find("bin")
    for row, label in zip(rows, ["1"] * len(rows) if column is None else table.cells(rows, column), strict=True):
        by_label.setdefault(label if (number := as_number(label)) is None else number, []).append(row)
    labels = list(by_label) if any(isinstance(label, str) for label in by_label) else sorted(by_label)
    bins = [_read_bin(table, by_label[label], given) for label in labels]
    if all(one.nll[-1] < one.nll[-2] for one in bins):
        raise InputError(
            f"{table.place(rows[-1])}: ln L still rises where the table ends. If {given.column} holds -ln L, add "
            "scale: -1, and for -2 ln L or χ², scale: -0.5. Otherwise extend the table."
        )
    return bins


def _prediction(sample: Sample) -> Node:
    shape = from_program(sample.shape) if sample.shape else constant(1.0)
    return product(map(named, sample.scales)) * shape * sample.yields


class Reader(ChannelReader[TabulatedSettings]):
    Settings = TabulatedSettings

    def prepare(self) -> None:
        if self.is_blind() or self.hidden():
            raise InputError(f"{self.where}: a table of ln L holds its data, so it cannot be blinded or scaled.")
        if self.settings.factors or self.settings.basis:
            raise InputError(
                f"{self.where}: factors and basis cannot go with log_likelihood. Use an axis, or `free` factors."
            )
        self.samples = [
            SampleReader(name, given, where, self.context, None, strength=strength, is_product=True)
            for name, where, given, strength in listed_samples(self)
        ]
        self._files: dict[str, tuple[tuple[str, ...], dict[Key, list[_Bin]]]] = {}

    def has(self, point: Point) -> bool:
        return all(sample.has(point) for sample in self.samples)

    def _read(self, given: LikelihoodTable) -> tuple[tuple[str, ...], dict[Key, list[_Bin]]]:
        """Return the axes that a table has columns for, and the bins at each of their values."""
        table, grid = self.context.tables.read(given, given.column), self.context.grid
        rows, columns = selected_rows(table, given.where), axis_columns(table, given, grid)
        found = grid.positions(coordinates_in(table, rows, given.where, columns, grid))
        return tuple(columns), {key: _read_bins(table, [rows[k] for k in own], given) for key, own in found.items()}

    def _bins(self, point: Point) -> list[_Bin]:
        given, grid = self.settings.log_likelihood, self.context.grid
        with located(f"{self.where}.log_likelihood"):
            if (name := grid.fill(given.table, point)) not in self._files:
                self._files[name] = self._read(given.in_file(name))
            axes, by_key = self._files[name]
            if (key := tuple(point[axis] for axis in axes)) not in by_key:
                raise InputError(
                    f"{name} has nothing for {grid.describe(point, axes)}. Add it, or leave that point out."
                )
        return by_key[key]

    def model(self, point: Point) -> Model:
        bins, parts = self._bins(point), [sample.at(point) for sample in self.samples]
        for reader, part in zip(self.samples, parts, strict=True):
            if len(part.yields) != len(bins):
                raise reader.yields.error(point, f" has {len(part.yields)} bins, but log_likelihood has {len(bins)}.")
        samples, per_bin, parameters = assemble(self, self.samples, parts)
        if per_bin:
            raise InputError(f"{self.where}: log_likelihood cannot go with {per_bin[0].name}, which acts bin by bin.")
        predicted = total(map(_prediction, samples))
        is_linear = self.settings.log_likelihood.interpolation == "linear"
        terms = (through_points(take(predicted, k), *one, is_linear=is_linear) for k, one in enumerate(bins))
        # The rows have no data. They say what is predicted, and how far it must move to matter.
        channel = Channel(self.name, np.full(len(bins), np.nan), samples, sigmas=np.array([one.width for one in bins]))
        name = f"log_likelihood@{self.name}"
        return Model(
            (replace(channel, tabulated=tuple(one.ends for one in bins)),),
            parameters,
            {name: formula(total(terms))},
            penalties=(name,),
        )
