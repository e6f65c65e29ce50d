"""A table as the report holds it: columns of text, which the page's script sorts, filters and shows a part of."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import number

MOST_ROWS = 100_000


class ShownTable(NamedTuple):
    """Of the `columns`, the first `shown` stand in the table, and the others among a row's details."""

    name: str
    headings: list[str]
    columns: list[list[str]]
    is_numeric: list[bool]
    shown: int
    failed: int  # how many of the first rows
    total: int
    curves: list[list[int]] = []

    @property
    def rows(self) -> int:
        return min(self.total, MOST_ROWS)


def with_coordinates(run: FinishedRun, rows: pd.DataFrame) -> pd.DataFrame:
    coordinates = run.points.iloc[rows.index].reset_index(drop=True)
    return pd.concat([coordinates, rows.rename(columns=run.column).reset_index(drop=True)], axis=1)


def shown_table(
    name: str, rows: pd.DataFrame, shown: Sequence[str], coordinates: Collection[str], failed: int = 0
) -> ShownTable:
    """Return the table without its empty columns."""
    first = rows.head(MOST_ROWS)
    filled = {key: cells for key in first if any(cells := _written(first[key], exact=key in coordinates))}
    main = [key for key in dict.fromkeys(shown) if key in filled]
    headings = [*main, *(key for key in filled if key not in main)]
    is_numeric = [first[key].dtype.kind in "fi" for key in headings]
    return ShownTable(
        name, list(map(str, headings)), [filled[key] for key in headings], is_numeric, len(main), failed, len(rows)
    )


def _written(cells: pd.Series, *, exact: bool) -> list[str]:
    def text(value: Any) -> str:
        return (
            str(value)
            if isinstance(value, str | bool)
            else number(value, 13 if exact or (value % 1 == 0 and abs(value) < 1e9) else 4)
        )

    codes, values = pd.factorize(cells)
    return np.array([*map(text, values.tolist()), ""], object)[codes].tolist()
