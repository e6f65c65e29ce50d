"""A finished run as the outputs see it: its points, its settings and its tables."""

from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from limitscan.config.figures import Figures, matching_points
from limitscan.errors import InputError
from limitscan.outputs.presentation import PRESENTATION_FILE, read_presentation
from limitscan.outputs.text import digits_apart, number


class FinishedRun:
    """The results in `folder`. A point is known by its position in `points`."""

    def __init__(self, folder: Path) -> None:
        if not (folder / PRESENTATION_FILE).exists():
            raise InputError(f"{folder} holds no results. Give the folder that `limitscan run` wrote.")
        self.folder = folder
        self.presentation = read_presentation(folder)
        self.settings = Figures(**self.presentation.figures)
        self.axes = self.presentation.axes
        self.names = list(self.presentation.points)  # the axes, then the derived coordinates
        self.points = pd.DataFrame(
            {name: _coordinate(values) for name, values in self.presentation.points.items()},
            index=None if self.axes else [0],
        )
        self._numeric = {name for name in self.names if self.points[name].dtype == float}
        self.is_listed = ~np.isin(self.points.index, self.presentation.added)  # and not added by refinement
        self._digits: dict[str, int] = {}

    def tables_with(self, column: str) -> list[str]:
        """Return the names of the tables that have this column."""
        paths = sorted(self.folder.glob("*.parquet"))
        return [path.stem for path in paths if self.column(column) in _column_names(path)]

    def table(self, name: str, *, point: int | None = None, **equal: Any) -> pd.DataFrame:
        """Return a table's rows, indexed by point in place of the axes; none if the run has no such table.

        Only the rows at `point` and with the `equal` values are read, since some tables are large.
        """
        path = self.folder / f"{name}.parquet"
        if not path.exists():
            return pd.DataFrame({"combination": [], "method": []})
        wanted = {self.column(key): value for key, value in equal.items()}
        wanted |= {} if point is None else self.coordinates(point)
        filters = [(key, "==", value) for key, value in wanted.items()]
        with path.open("rb") as file:
            rows = pq.read_table(file, filters=filters or None).to_pandas()
        rows.index = self.positions(rows)
        return rows.drop(columns=self.names, errors="ignore").rename(columns={f"{name}_": name for name in self.names})

    def column(self, name: str) -> str:
        """Return what a column is called in a table: it gives way to a coordinate of the same name."""
        return f"{name}_" if name in self.presentation.points else name

    def coordinates(self, point: int) -> dict[str, Any]:
        return {axis: self.presentation.points[axis][point] for axis in self.axes}

    def wanted_points(self) -> list[int]:
        """Return the points that `figures.points` selects."""
        selected = (matching_points(one, self.presentation.points) for one in self.settings.points or ())
        return list(dict.fromkeys(chain.from_iterable(selected)))

    def is_numeric(self, name: str) -> bool:
        return name in self._numeric

    def describe(self, coordinates: dict[str, Any]) -> str:
        """Return coordinates as plain text, such as `mass = 750 GeV`."""
        return ", ".join(f"{name} = {self.with_unit(name, value)}" for name, value in coordinates.items())

    def digits(self, name: str, least: int = 6) -> int:
        """Return how many significant figures a coordinate needs to tell its values apart."""
        if name in self._numeric and name not in self._digits:
            self._digits[name] = digits_apart(self.points[name].tolist(), 1)
        return max(least, self._digits.get(name, 0))

    def written(self, name: str, value: Any) -> str:
        return number(value, self.digits(name))

    def file_name(self, coordinates: dict[str, Any]) -> str:
        """Return coordinates as a part of a file's name, such as `mass_750`."""
        return "_".join(f"{name}_{self.written(name, value)}" for name, value in coordinates.items())

    def with_unit(self, name: str, value: Any) -> str:
        return f"{self.written(name, value)} {self.split_label(name)[1]}".strip()

    def split_label(self, name: str) -> tuple[str, str]:
        """Return the symbol and the unit of a label such as `$m_X$ [GeV]`."""
        label = self.settings.labels.get(name, name)
        symbol, bracket, unit = label.rpartition(" [")
        return (symbol, unit[:-1]) if bracket and unit.endswith("]") else (label, "")

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(self.points[self.axes])

    def positions(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the point that has each row's coordinates, or -1."""
        if not self.axes:
            return np.zeros(len(rows), dtype=int)
        return self._index.get_indexer(pd.MultiIndex.from_frame(rows[self.axes]))


def _column_names(path: Path) -> list[str]:
    with path.open("rb") as file:
        return pq.read_schema(file).names


def _coordinate(values: list[Any]) -> np.ndarray:
    return np.array(values, dtype=object if any(isinstance(value, str) for value in values) else float)
