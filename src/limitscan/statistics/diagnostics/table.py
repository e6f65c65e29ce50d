"""Arrays into the rows that a scan stores."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from limitscan.results import Columns


def rows(**columns: Any) -> Columns:
    """Return columns of equal length: a single value is repeated, and NaN becomes None."""
    arrays = np.broadcast_arrays(*(np.atleast_1d(np.asarray(cells, dtype=object)) for cells in columns.values()))
    return {
        name: [None if cell != cell else cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
        for name, cells in zip(columns, arrays, strict=True)
    }


def stacked(tables: Iterable[Columns]) -> Columns:
    joined: Columns = {}
    for table in tables:
        for name, cells in table.items():
            joined.setdefault(name, []).extend(cells)
    return joined
