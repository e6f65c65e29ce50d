"""What a reviewer should look at first."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from limitscan.outputs.documents.page.tables import ShownTable, shown_table, with_coordinates
from limitscan.outputs.results import column
from limitscan.outputs.run import FinishedRun

_PULLED, _CONSTRAINED, _POOR = 2.0, 0.5, 0.05


class Concern(NamedTuple):
    title: str
    explanation: str
    table: ShownTable


def has_failed(rows: pd.DataFrame) -> np.ndarray:
    return rows.reindex(columns=["status"])["status"].to_numpy(dtype=object) == "failed"


def concerns(run: FinishedRun, results: Mapping[str, pd.DataFrame]) -> Iterator[Concern]:
    """Yield each kind of trouble that the run has, given its tables of results."""
    for name, title, explanation, rows in (
        ("failures", "Failed points", "They have no result. The next run tries them again.", _failures(results)),
        (
            "messages",
            "Messages",
            "Those that differ only in numbers are listed once, at their first point.",
            _messages(results),
        ),
        (
            "poor_fits",
            "Poor fits",
            f"Goodness of fit, or compatibility of the channels, with p below {_POOR}.",
            _poor_fits(results),
        ),
        ("pulled", "Pulls", f"Beyond {_PULLED:g}σ, constrained below {_CONSTRAINED:g}σ, or at a bound.", _pulls(run)),
        (
            "outliers",
            "Limits outside their bands",
            "The observed limit lies beyond the outer band.",
            _outliers(results),
        ),
    ):
        if len(rows):
            rows = with_coordinates(run, rows)
            yield Concern(title, explanation, shown_table(name, rows, rows.columns.tolist(), run.names))


def _joined(parts: list[pd.DataFrame], *columns: str) -> pd.DataFrame:
    filled = [part.reindex(columns=["combination", "method", *columns]) for part in parts if len(part)]
    return pd.concat(filled) if filled else pd.DataFrame()


def _failures(results: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return _joined([rows[has_failed(rows)] for rows in results.values()], "message")


def _messages(results: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    said = [
        rows[~has_failed(rows) & (rows["message"].fillna("") != "")] for rows in results.values() if "message" in rows
    ]
    if not len(rows := _joined(said, "message")):
        return rows
    alike = rows.groupby(
        ["combination", "method", rows["message"].str.replace(r"[-+\d.,e]*\d", "", regex=True).to_numpy()]
    )
    return rows.assign(points=alike["message"].transform("size").to_numpy())[alike.cumcount().to_numpy() == 0]


def _poor_fits(results: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    parts = []
    for name in ("goodness_of_fit", "compatibility"):
        if (rows := results.get(name)) is not None:
            rows = _of_last_fit(rows).assign(test=name)
            parts.append(rows[column(rows, "p_value") < _POOR])
    rows = _joined(parts, "test", "fit", "p_value")
    return (
        rows[~rows.reset_index().duplicated().to_numpy()].sort_values("p_value", kind="stable") if len(rows) else rows
    )


def _of_last_fit(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the best fit or, in a blind run, of the fit without signal."""
    fit = "best" if (rows["fit"] == "best").any() else "background"
    return rows[rows["fit"] == fit]


def _pulls(run: FinishedRun) -> pd.DataFrame:
    if not len(rows := run.table("pulls")):
        return rows
    rows = _of_last_fit(rows)
    size, at_bound = np.abs(column(rows, "pull")), column(rows, "at_bound") == 1
    # A bin's own parameter is always constrained where its data outnumber its simulation.
    is_constrained = (column(rows, "constraint") < _CONSTRAINED) & (column(rows, "per_bin") == 0)
    order = np.argsort(-np.nan_to_num(size), kind="stable")
    notable = rows.iloc[order[((size > _PULLED) | is_constrained | at_bound)[order]]]
    return _joined([notable], "fit", "parameter", "value", "pull", "constraint", "at_bound")


def _outliers(results: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    rows = results.get("limits", pd.DataFrame())
    observed, low, high = (column(rows, name) for name in ("observed", "expected_m2", "expected_p2"))
    is_outside = (observed > 1.01 * high) | (observed < 0.99 * low)  # whole counts put many limits on an edge
    return _joined([rows[is_outside]], "observed", "expected_m2", "expected", "expected_p2")
