"""exclusions.parquet."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from limitscan.outputs.exclusions.theories import Exclusion
from limitscan.outputs.run import FinishedRun

_COLUMNS = dict.fromkeys(("view", "combination", "method", "theory", "curve", "kind", "axis"), pa.string())
_COLUMNS |= {"low": pa.float64(), "high": pa.float64(), "low_end": pa.string(), "high_end": pa.string()}
_COLUMNS |= {"line": pa.int64()}


def exclusion_table(run: FinishedRun, exclusions: list[Exclusion]) -> pa.Table:
    """Return one row for each excluded range, and one for each vertex of a contour line."""
    types = {run.column(name): kind for name, kind in _COLUMNS.items()}
    types |= {name: pa.float64() if run.is_numeric(name) else pa.string() for name in run.names}
    columns: dict[str, list[Any]] = {name: [] for name in types}
    for exclusion in exclusions:
        limits = exclusion.limits
        source = {"view": exclusion.slice.name, "combination": limits.combination, "method": limits.method}
        for count, cells, coordinates in _blocks(exclusion):
            named = source | {"theory": exclusion.theory} | cells
            block = {run.column(name): cell for name, cell in named.items()} | coordinates
            for name, values in columns.items():
                cell = block.get(name)
                values.extend(cell.tolist() if isinstance(cell, np.ndarray) else [cell] * count)
    return pa.table(columns, schema=pa.schema(types))


def _blocks(exclusion: Exclusion) -> Iterator[tuple[int, dict[str, Any], dict[str, Any]]]:
    """Yield a number of rows, their cells and their coordinates. An array differs from row to row."""
    for curve, ranges in exclusion.ranges.items():
        for fixed, found in ranges:
            yield 1, {"curve": curve, "kind": "range", "axis": exclusion.axis, **found._asdict()}, fixed
    plane = exclusion.slice
    for curve, lines in exclusion.contours.items():
        for index, line in enumerate(lines):
            vertices = dict(zip(plane.view.drawn, line.T, strict=True))
            yield len(line), {"curve": curve, "kind": "contour", "line": index}, plane.fixed | vertices
