"""Arrays into the rows that a scan stores."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from limitscan.results import Columns


def rows(**columns: Any) -> Columns:
    """Return columns of equal length: a single value is repeated, and NaN becomes None."""
    arrays = np.broadcast_arrays(*map(np.atleast_1d, columns.values()))
    return {
        name: np.where(cells == cells, cells.astype(object), np.array(None)).tolist()
        for name, cells in zip(columns, arrays, strict=True)
    }


def stacked(tables: Iterable[Columns]) -> Columns:
    joined: Columns = {}
    for table in tables:
        for name, cells in table.items():
            joined.setdefault(name, []).extend(cells)
    return joined
