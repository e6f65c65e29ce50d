"""report.html: one file that holds the result, its figures, its tables and where they came from."""

import json
from base64 import b64encode
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from limitscan.outputs.documents.citations.used import cited
from limitscan.outputs.documents.page.attention import concerns, has_failed
from limitscan.outputs.documents.page.curves import packed
from limitscan.outputs.documents.page.tables import MOST_ROWS, ShownTable, shown_table, with_coordinates
from limitscan.outputs.documents.summary.whole import headline
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.findings import Findings
from limitscan.outputs.run import FinishedRun

_PAGE = 100  # rows of a table that are in the document at once
_MOST_CONFIG = 100_000  # characters
_MOST_COLUMNS = 8  # of a table that is not listed below

# The report shows these tables, and any other that has a `status`. Beyond the main columns are a row's details.
_MAIN_COLUMNS = {
    "limits": (
        *("observed_lower", "observed", "expected_m1", "expected", "expected_p1"),
        *("cls_observed", "cls_expected", "bayes_factor"),
    ),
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
    "breakdown": ("fit", "group", "parameters", "error_down", "error_up", "limit"),
    "compatibility": ("channel", "mu_hat", "mu_hat_low", "mu_hat_high", "p_value"),
    "coverage": ("observed", "expected", "reference", "observed_ratio", "expected_ratio", "least_coverage"),
    "excluded_share": ("mu", "asymptotic", "asymptotic_error", "toys", "toys_error"),
}
_FIRST_COLUMNS = ("combination", "method", "quantity_observed", "quantity_expected")
_LAST_COLUMNS = ("chosen", "calculator", "status", "message")


def report(findings: Findings, summary: str, exclusion_table: pa.Table, figures: list[tuple[Plot, bytes]]) -> str:
    """Return the page, given the figures as PNG."""
    run = findings.run
    names = dict.fromkeys([*_MAIN_COLUMNS, *run.tables_with("status")])
    results = {
        name: rows.iloc[np.argsort(~has_failed(rows), kind="stable")] for name in names if len(rows := run.table(name))
    }
    tables, records = [_results(run, name, rows) for name, rows in results.items()], ""
    if "limits" in results:
        places, records = packed(run, results["limits"].head(MOST_ROWS))
        tables[0] = tables[0]._replace(curves=places if records else [])
    exclusions = exclusion_table.to_pandas()
    ranges = exclusions[exclusions[run.column("kind")] == "range"].drop(columns=run.column("kind"))
    tables.append(shown_table("exclusions", ranges, ranges.columns.tolist(), coordinates=run.names))
    config = json.dumps(run.presentation.provenance.config, indent=2, ensure_ascii=False)
    return template().render(
        presentation=run.presentation,
        headline=headline(findings),
        summary=summary,
        concerns=list(concerns(run, results)),
        cited=cited(run),
        records=records,
        page=_PAGE,
        figures=[(plot, b64encode(png).decode()) for plot, png in figures],
        tables=[table for table in tables if table.total],
        config=config if len(config) <= _MOST_CONFIG else f"{config[:_MOST_CONFIG]}\n(cut short)",
    )


@cache
def template() -> Template:
    loader = PackageLoader("limitscan.outputs.documents.page", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html")


def _results(run: FinishedRun, name: str, rows: pd.DataFrame) -> ShownTable:
    own = [key for key in rows.columns if key not in (*_FIRST_COLUMNS, *_LAST_COLUMNS)]
    main = _MAIN_COLUMNS.get(name, own[:_MOST_COLUMNS])
    shown = [*run.names, *map(run.column, (*_FIRST_COLUMNS, *main, *_LAST_COLUMNS))]
    return shown_table(name, with_coordinates(run, rows), shown, run.names, int(has_failed(rows).sum()))
