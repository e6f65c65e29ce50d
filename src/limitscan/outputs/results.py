"""One combination's results by one method, from any table with a row for each point."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import percent


@dataclass(frozen=True, eq=False)
class Results:
    """Every array has one entry for each of the `rows`, NaN where there is no value."""

    run: FinishedRun
    combination: str
    method: str
    rows: pd.DataFrame

    @classmethod
    def read(cls, run: FinishedRun, name: str) -> list[Self]:
        """Return each combination's and method's rows, one for each point of the run, the main combination first."""
        table = run.table(name)
        groups = dict(list(table.groupby(["combination", "method"], sort=False, observed=True)))
        picking = set(table["combination"][table["chosen"].notna()]) if "chosen" in table else set()
        combinations = run.presentation.combinations
        main = max(reversed(combinations), key=lambda name: (name in picking, name == "all"))
        return [
            cls(run, combination, method, groups[combination, method].reindex(run.points.index))
            for combination in sorted(combinations, key=lambda name: name != main)
            for method in run.presentation.methods
            if (combination, method) in groups
        ]

    @property
    def settings(self) -> dict[str, Any]:
        return self.run.presentation.methods[self.method]

    @property
    def bands(self) -> list[float]:
        """The widths of the inner and the outer band, in σ."""
        return self.settings.get("bands", [1, 2])

    @cached_property
    def cl(self) -> float:
        return float(self.rows["cl"].max())

    @property
    def level(self) -> str:
        return f"{percent(self.cl)} {'credibility' if self.settings['method'] == 'bayes' else 'CL'}"

    @cached_property
    def present(self) -> np.ndarray:
        return self.rows["status"].notna().to_numpy()

    @cached_property
    def failed(self) -> np.ndarray:
        return (self.rows["status"] == "failed").to_numpy(dtype=bool, na_value=False)

    @property
    def answered(self) -> np.ndarray:
        return self.present & ~self.failed

    def has(self, name: str) -> bool:
        return not np.isnan(self.values(name)).all()

    def values(self, name: str) -> np.ndarray:
        return column(self.rows, name)

    def details(self, table: str, point: int | None = None) -> pd.DataFrame:
        """Return the rows of a table of details; for a best-expected combination, those of the chosen members."""
        rows = self.run.table(table, point=point, method=self.method)
        own = rows["combination"] == self.combination
        if own.any() or rows.empty or "chosen" not in self.rows:
            return rows[own]
        return rows[rows["combination"].to_numpy() == self.rows["chosen"].to_numpy(dtype=object)[rows.index]]

    def most_telling(self, points: np.ndarray) -> int:
        """Return the one of `points` that gets figures of its own unless the config chooses."""
        return int(points[len(points) // 2])


def column(rows: pd.DataFrame, name: str) -> np.ndarray:
    """Return a column of numbers, all NaN if it is absent or blinded."""
    return rows[name].to_numpy(dtype=float, na_value=np.nan) if name in rows else np.full(len(rows), np.nan)


def read_regions(run: FinishedRun) -> list[Results]:
    """Return the model-independent results with a row for each region, at the first point that has them."""
    table = run.table("model_independent")
    if "region" not in table:
        return []
    groups = table[table["region"].notna()].groupby(["combination", "method"], sort=False, observed=True)
    return [Results(run, str(name), str(method), rows.loc[[rows.index[0]]]) for (name, method), rows in groups]
