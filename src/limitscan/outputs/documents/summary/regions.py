"""Confidence regions in words."""

from collections.abc import Iterator

import pandas as pd

from limitscan.outputs.documents.summary.listing import MOST_LISTED, heading_of
from limitscan.outputs.regions import Region, read_confidence_regions
from limitscan.outputs.results import Results
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import number, percent


def _lines(region: Region) -> Iterator[str]:
    curve, place = region.curves[0], region.results.run.describe(region.coordinates)
    start, best = f"{place}: " * bool(place) + "expected " * (curve == "expected"), region.place("best", curve)
    for name in region.names:
        parts = []
        for cl in region.results.settings["cl"]:
            ends = region.intervals_of(name, curve, cl)[["low", "high"]].to_numpy(float)
            words = " and ".join(f"{number(low)} to {number(high)}" for low, high in ends[:3]) or "nothing"
            parts.append(f"{words}{f' and {len(ends) - 3} more' * (len(ends) > 3)} at {percent(cl)}")
        yield f"{start}{name} = {number(best.get(name, float('nan')))}; {', '.join(parts)}"
    if pd.notna(region.row["p_reference"]):
        values = ", ".join(f"{name} = {number(value)}" for name, value in region.place("reference", curve).items())
        yield f"{start}p = {number(region.row['p_reference'], 2)} for the reference, {values}"
    if region.row["message"]:
        yield f"{start}{region.row['message']}"


def region_results(run: FinishedRun) -> Iterator[tuple[str, list[str], str]]:
    """Yield each result's heading, its lines, and the table that has them all."""
    regions = read_confidence_regions(run)
    for results in Results.read(run, "best_fit"):
        own = [
            one
            for one in regions
            if (one.results.combination, one.results.method) == (results.combination, results.method)
        ]
        lines = [line for region in own[:MOST_LISTED] for line in _lines(region)]
        lines += [f"and {len(own) - MOST_LISTED:,} more points"] * (len(own) > MOST_LISTED)
        how = " or ".join(dict.fromkeys(str(region.row["calculator"]) for region in own))
        what = f"confidence region in {' and '.join(results.settings['over'])}" + f" ({how})" * bool(how)
        yield heading_of(results, what), lines, "intervals.parquet"
