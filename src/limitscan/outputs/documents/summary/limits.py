"""Limits in words."""

from collections.abc import Iterator

import numpy as np

from limitscan.outputs.documents.summary.listing import MOST_LISTED, first_lines
from limitscan.outputs.limits import Limits
from limitscan.outputs.text import number, span
from limitscan.words import counted


def limit_lines(limits: Limits) -> Iterator[str]:
    run = limits.run
    points = np.flatnonzero(limits.answered)
    symbol = "CLs" if limits.tests_only else "μ" if run.presentation.quantity is None else "limit"
    symbol = f"{limits.side('observed')} limit" if limits.falls and not limits.is_interval else symbol
    values = {curve: limits.in_quantity(limits.values(curve)) for curve in ("observed", "expected", "observed_lower")}
    curves = [curve for curve in ("observed", "expected") if limits.has(curve)]

    def amount(value: float) -> str:
        return f"{number(value)} {limits.unit}".strip()

    def at(point: int) -> str:
        return run.describe(run.coordinates(point))

    if len(points) <= MOST_LISTED:
        for point in points.tolist():
            parts = {curve: amount(values[curve][point]) for curve in curves}
            if limits.is_interval and not np.isnan(values["observed_lower"][point]):
                ends = (values[curve][point] for curve in limits.observed_ends)
                parts["observed"] = f"{span(*ends)} {limits.unit}".strip()
            if limits.rows["status"].iloc[point] == "empty":
                parts["observed"] = "none (the interval is empty)"
            listed = ", ".join(map(" ".join, parts.items()))
            yield ": ".join(filter(None, [at(point), f"{symbol} {listed}"]))
        return
    for curve in ["observed_lower"] if limits.is_lower_limit else curves:
        finite = points[np.isfinite(values[curve][points]) & np.isfinite(limits.values(curve)[points])]
        extent = "is nowhere finite"
        if len(finite):
            ends = finite[[values[curve][finite].argmin(), values[curve][finite].argmax()]]
            extent = "from " + " to ".join(f"{amount(values[curve][point])} ({at(point)})" for point in ends)
        without = len(points) - len(finite) if len(finite) else 0
        name = f"observed {limits.side(curve)}" if curve == "observed_lower" else curve
        yield f"{name} {symbol} {extent}" + (f"; no finite one at {counted(without, 'point')}" if without else "")


def mu_range_lines(limits: Limits) -> list[str]:
    table, run = limits.excluded_mu, limits.run
    ranges: dict[tuple[int, str], list[str]] = {}
    for point, curve, low, high in table[table["curve"].isin(["observed", "expected"])].itertuples():
        ranges.setdefault((point, curve), []).append(span(low, high))
    lines = [
        f"{run.describe(run.coordinates(point))}: {curve} excluded μ {' and '.join(found)}".removeprefix(": ")
        for (point, curve), found in ranges.items()
    ]
    return first_lines(lines, "excluded_mu.parquet")
