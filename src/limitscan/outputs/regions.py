"""The model-independent table, as papers print it."""

from collections.abc import Iterator

import numpy as np

from limitscan.outputs.limits import Limits
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import number


def read_regions(run: FinishedRun) -> list[Limits]:
    """Return each combination's and method's regions, one a row, at the first point that has them."""
    table = run.table("model_independent")
    if "region" not in table:
        return []
    groups = table[table["region"].notna()].groupby(["combination", "method"], sort=False, observed=True)
    return [Limits(run, str(name), str(method), rows.loc[[rows.index[0]]]) for (name, method), rows in groups]


def region_lines(regions: Limits) -> Iterator[str]:
    """Yield a line of text for each region."""
    columns = ("observed_events", "expected_events", "visible_cross_section", "p0", "significance")
    for name, *values in zip(regions.rows["region"], *map(regions.values, columns), strict=True):
        observed, expected, cross_section, p0, significance = values
        if np.isnan(observed):
            yield f"{name}: expected {number(expected)} events"
            continue
        visible = "" if np.isnan(cross_section) else f", {number(cross_section)} fb"
        excess = f"p0 {number(p0, 2)} ({significance:.1f}σ)"
        yield f"{name}: observed {number(observed)} events{visible}, expected {number(expected)}; {excess}"
