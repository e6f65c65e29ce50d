"""report.html: one file that holds the result, its figures, its tables and where they came from."""

import json
from base64 import b64encode
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from limitscan.outputs.documents.summary.whole import headline
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.findings import Findings
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import number

_MOST_ROWS = 3_000  # of a table; a browser labours with more
_MOST_CONFIG = 100_000  # characters
_MOST_COLUMNS = 8  # of a table that is not listed below

# The report shows these tables, and any other that has a `status`. Beyond the main columns are a row's details.
_MAIN_COLUMNS = {
    "limits": ("observed_lower", "observed", "expected_m1", "expected", "expected_p1", "cls_observed", "cls_expected"),
    "excluded_mu": ("curve", "mu_low", "mu_high"),
    "best_fit": ("q_reference", "p_reference"),
    "intervals": ("parameter", "curve", "cl", "best", "low", "high"),
    "region_correlations": ("curve", "parameter", "other", "correlation"),
    "discovery": ("p0", "significance", "expected_significance", "mu_hat", "global_p0", "global_significance"),
    "two_hypotheses": ("q_observed", "p_baseline", "p_alternative", "cls_observed", "expected_significance"),
    "model_independent": (
        *("region", "events", "background", "visible_cross_section", "observed_events"),
        *("expected_m1_events", "expected_events", "expected_p1_events", "clb", "p0", "significance"),
    ),
    "diagnostics": ("mu_hat", "mu_hat_low", "mu_hat_high", "asimov_mu", "asimov_mu_error"),
    "f_test": ("order",),
    "f_test_orders": ("channel", "order", "deviance", "degrees_of_freedom", "p_value", "f_p_value", "is_enough"),
    "bias": ("injected", "spurious_mu", "spurious_events", "asimov_pull", "median_pull", "pull_error", "pull_width"),
    "goodness_of_fit": ("fit", "deviance", "degrees_of_freedom", "p_value", "p_error"),
}
_FIRST_COLUMNS = ("combination", "method", "quantity_observed", "quantity_expected")
_LAST_COLUMNS = ("chosen", "calculator", "status", "message")


class Cell(NamedTuple):
    text: str
    order: str | None = None  # the unrounded number, to sort by


class ShownTable(NamedTuple):
    name: str
    headings: list[str]
    rows: list[tuple[list[Cell], str, bool]]  # the cells, the details, and whether the point failed
    total: int


def report(findings: Findings, summary: str, exclusion_table: pa.Table, figures: list[tuple[Plot, bytes]]) -> str:
    """Return the page, given the figures as PNG."""
    run = findings.run
    names = dict.fromkeys([*_MAIN_COLUMNS, *run.tables_with("status")])
    results = {name: rows for name in names if len(rows := run.table(name))}
    tables = [_results(run, name, rows) for name, rows in results.items()]
    exclusions = exclusion_table.to_pandas()
    ranges = exclusions[exclusions[run.column("kind")] == "range"].drop(columns=run.column("kind"))
    tables.append(_table("exclusions", ranges, ranges.columns.tolist(), coordinates=run.names))
    config = json.dumps(run.presentation.provenance.config, indent=2, ensure_ascii=False)
    return template().render(
        presentation=run.presentation,
        headline=headline(findings),
        summary=summary,
        failures=[_failures(run, name, rows) for name, rows in results.items() if _has_failed(rows).any()],
        figures=[(plot, b64encode(png).decode()) for plot, png in figures],
        tables=[table for table in tables if table.total],
        config=config if len(config) <= _MOST_CONFIG else f"{config[:_MOST_CONFIG]}\n(cut short)",
    )


@cache
def template() -> Template:
    loader = PackageLoader("limitscan.outputs.documents", ".")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template("report.html")


def _with_coordinates(run: FinishedRun, rows: pd.DataFrame) -> pd.DataFrame:
    coordinates = run.points.iloc[rows.index].reset_index(drop=True)
    return pd.concat([coordinates, rows.rename(columns=run.column).reset_index(drop=True)], axis=1)


def _has_failed(rows: pd.DataFrame, column: str = "status") -> np.ndarray:
    return rows.reindex(columns=[column])[column].to_numpy(dtype=object) == "failed"


def _results(run: FinishedRun, name: str, rows: pd.DataFrame) -> ShownTable:
    own = [key for key in rows.columns if key not in (*_FIRST_COLUMNS, *_LAST_COLUMNS)]
    main = _MAIN_COLUMNS.get(name, own[:_MOST_COLUMNS])
    rows = _with_coordinates(run, rows.iloc[np.argsort(~_has_failed(rows), kind="stable")])
    shown = [*run.names, *map(run.column, (*_FIRST_COLUMNS, *main, *_LAST_COLUMNS))]
    return _table(name, rows, shown, run.names, run.column("status"))


def _failures(run: FinishedRun, name: str, rows: pd.DataFrame) -> ShownTable:
    shown = [*run.names, *map(run.column, ("combination", "method", "message"))]
    failed = _with_coordinates(run, rows[_has_failed(rows)])
    return _table(name, failed.filter(shown), shown, run.names)


def _table(
    name: str, rows: pd.DataFrame, shown: list[str], coordinates: list[str], status: str = "status"
) -> ShownTable:
    first = rows.head(_MOST_ROWS)
    columns = {key: [_cell(value, exact=key in coordinates) for value in first[key].tolist()] for key in first}
    filled = [key for key, cells in columns.items() if any(cell.text for cell in cells)]
    headings = [key for key in shown if key in filled]
    others = [key for key in filled if key not in headings]
    listed = [
        (
            [columns[key][row] for key in headings],
            "\n".join(f"{key}: {columns[key][row].text}" for key in others if columns[key][row].text),
            failed,
        )
        for row, failed in enumerate(_has_failed(first, status))
    ]
    return ShownTable(name, headings, listed, len(rows))


def _cell(value: Any, *, exact: bool) -> Cell:
    if pd.isna(value):
        return Cell("")
    if isinstance(value, str | bool):
        return Cell(str(value))
    return Cell(
        number(value, digits=13 if exact or isinstance(value, int) else 4), str(value).replace("inf", "Infinity")
    )
