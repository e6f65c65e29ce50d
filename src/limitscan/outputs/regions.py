"""The confidence regions of a run: one for each combination, method and point of the axes that it is not over."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from limitscan.outputs.results import Results
from limitscan.outputs.run import FinishedRun


@dataclass(frozen=True, eq=False)
class Region:
    results: Results
    point: int  # with axes in `over`, that of the best fit

    @property
    def names(self) -> list[str]:
        return self.results.settings["over"]

    @property
    def row(self) -> pd.Series:
        return self.results.rows.iloc[self.point]

    @property
    def coordinates(self) -> dict[str, float | str]:
        return {
            axis: value for axis, value in self.results.run.coordinates(self.point).items() if axis not in self.names
        }

    @property
    def name(self) -> str:
        """A part of a file's name."""
        results = self.results
        return "_".join(filter(None, [results.run.file_name(self.coordinates), results.combination, results.method]))

    def table(self, name: str) -> pd.DataFrame:
        return self.results.run.table(
            name, point=self.point, combination=self.results.combination, method=self.results.method
        )

    @cached_property
    def intervals(self) -> pd.DataFrame:
        return self.table("intervals")

    @property
    def curves(self) -> list[str]:
        return list(dict.fromkeys(self.intervals["curve"]))

    def intervals_of(self, name: str, curve: str, cl: float | None = None) -> pd.DataFrame:
        rows = self.intervals[(self.intervals["parameter"] == name) & (self.intervals["curve"] == curve)]
        return rows if cl is None else rows[rows["cl"] == cl]

    def place(self, column: str, curve: str) -> dict[str, float]:
        """Return the `best` fit or the `reference`, by name."""
        rows = self.intervals[self.intervals["curve"] == curve]
        return dict(zip(rows["parameter"], rows[column].astype(float), strict=True))

    @cached_property
    def tested(self) -> pd.DataFrame:
        """The tested points, with a column for each name."""
        run, results = self.results.run, self.results
        rows = run.table("confidence_region", combination=results.combination, method=results.method)
        points = run.points.iloc[rows.index]
        is_own = (points[list(self.coordinates)] == list(self.coordinates.values())).all(axis=1).to_numpy()
        return rows.assign(**{axis: points[axis].to_numpy() for axis in results.settings["axes"]})[is_own]


def read_confidence_regions(run: FinishedRun) -> list[Region]:
    found = Results.read(run, "best_fit")
    return [Region(own, int(point)) for own in found for point in np.flatnonzero(own.rows["calculator"].notna())]
