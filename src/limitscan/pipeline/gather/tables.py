"""Write the tables, as parquet and CSV."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from limitscan.config.methods import METHODS
from limitscan.outputs.presentation import PRESENTATION_FILE, TABLE_METADATA
from limitscan.pipeline.gather.columns import TableBuilder
from limitscan.pipeline.gather.rows import Gatherer
from limitscan.pipeline.plan.manifest import Manifest
from limitscan.results import EXPECTED_COLUMNS, declared_columns

_IN_QUANTITY = ("observed", "observed_lower", "observed_unconstrained", *EXPECTED_COLUMNS, "sensitivity")
_LAST_COLUMNS = ("chosen", "status", "message")


def write_tables(manifest: Manifest, results: Mapping[str, bytes], failures: Mapping[str, str], folder: Path) -> None:
    """Write every table that has rows, `limits` in any case, and the presentation."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / PRESENTATION_FILE).write_bytes(manifest.presentation.encode())
    main_tables = {"limits"} | {METHODS[entry.spec.name].table for entry in manifest.methods.values()}
    builders = defaultdict(TableBuilder, {name: TableBuilder(declared_columns(name)) for name in main_tables})
    for wanted, tables in Gatherer(manifest, results, failures).rows():
        for name, columns in tables.items():
            builders[name].add((wanted.point, wanted.combination, wanted.label), columns)
    for name, builder in builders.items():
        table = _finish(builder, manifest, is_main=name in main_tables)
        if table.num_rows or name == "limits":
            text = [field.name for field in table.schema if field.type == pa.string()]
            pyarrow.parquet.write_table(table, folder / f"{name}.parquet", use_dictionary=text)
        if name == "limits":
            pyarrow.csv.write_csv(_for_spreadsheets(table), folder / "limits.csv")


def _finish(builder: TableBuilder, manifest: Manifest, *, is_main: bool) -> pa.Table:
    """Return the table with each row's coordinates, combination and method in front."""
    (points, combinations, labels), columns = builder.finish()
    shown = manifest.presentation
    if is_main:
        if shown.quantity:
            reference = pa.array(shown.quantity.reference, pa.float64()).take(points)
            for name in [name for name in _IN_QUANTITY if name in columns]:
                columns[f"quantity_{name}"] = _in_quantity(columns[name], reference, shown.quantity.power)
        columns |= {name: columns.pop(name) for name in _LAST_COLUMNS}
    coordinates = {
        name: _coordinate(shown.points[name]).take(points) for name in (shown.points if is_main else shown.axes)
    }
    columns = {"combination": combinations, "method": labels} | columns
    table = pa.table(
        coordinates | {f"{name}_" if name in shown.points else name: cells for name, cells in columns.items()}
    )
    return table.replace_schema_metadata(TABLE_METADATA)


def _coordinate(values: list[Any]) -> pa.Array:
    if any(isinstance(value, str) for value in values):
        return pa.array([str(value) for value in values], pa.string())
    return pa.array(np.array(values, dtype=float), from_pandas=True)


def _in_quantity(mu: pa.Array, reference: pa.Array, power: float) -> pa.Array:
    """Return reference × μ^(1/power). No limit on μ is no limit on the quantity, even where the reference is 0."""
    factor = pc.power(mu, 1 / power)
    return pc.if_else(pc.is_inf(factor), factor, pc.multiply(reference, factor))


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""

    def guard(text: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(text, r"^(\s*[=+\-@])", r"'\1")

    columns = [guard(column) if column.type == pa.string() else column for column in table.columns]
    return pa.table(columns, names=guard(pa.array(table.column_names)).to_pylist())
