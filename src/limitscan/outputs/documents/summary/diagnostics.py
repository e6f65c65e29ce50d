"""The fit diagnostics in words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import number, p_value

_FITS = {"background": "without signal", "best": "with signal"}


def diagnostics_results(run: FinishedRun) -> Iterator[tuple[str, list[str], str]]:
    """Yield each result's heading, a line for each point, and the table that has them all."""
    tests: dict[tuple[Any, ...], list[str]] = {}
    for point, test in run.table("goodness_of_fit").iterrows():
        if pd.notna(test["p_value"]):
            found = tests.setdefault((point, test["combination"], test["method"]), [])
            found.append(f"{p_value(test['p_value'])} {_FITS[test['fit']]}")
    for (combination, method), rows in run.table("diagnostics").groupby(["combination", "method"], sort=False):
        lines = []
        for point, (_, row) in zip(rows.index.tolist(), rows.iterrows(), strict=True):
            p_values = tests.get((point, row["chosen"] if pd.notna(row["chosen"]) else combination, method))
            parts = [_best_fit(row), p_values and f"goodness of fit p = {', '.join(p_values)}", row["message"]]
            words = "; ".join(part for part in parts if isinstance(part, str) and part)
            lines.append(f"{run.describe(run.coordinates(point))}: {words}".removeprefix(": "))
        yield f"{combination}, {method}: fit diagnostics", lines, "diagnostics.parquet"


def _best_fit(row: pd.Series) -> str:
    if row["status"] == "failed":
        return "failed"
    if pd.notna(row["mu_hat"]):
        return f"best-fit μ {number(row['mu_hat'])}, from {number(row['mu_hat_low'])} to {number(row['mu_hat_high'])}"
    if pd.notna(row.get("asimov_mu_error")):
        return f"μ = {number(row['asimov_mu'])} would be measured to ± {number(row['asimov_mu_error'], 2)}"
    return ""
