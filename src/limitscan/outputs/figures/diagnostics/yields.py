"""Which channels share a figure of yields, and which processes it names."""

from collections.abc import Iterator
from math import inf, log10

import pandas as pd

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed, figure_number
from limitscan.outputs.figures.diagnostics.stack import Stack, draw_stack
from limitscan.outputs.figures.drawing.plot import Plot

MOST_PANELS = 12
_FEW_BINS, _BINS_TOGETHER = 6, 30  # channels with few bins stand side by side
_MOST_PROCESSES = 8
# Petroff's sequence for colour-blind readers (arXiv:2107.02270), without the red that the signal has.
_PALETTE = ("#3f90da", "#ffa90e", "#94a4a2", "#832db6", "#a96b59", "#92dadd", "#e76300", "#b9ac70", "#717581")
_OTHERS = "#dddddd"


def plots(result: Diagnosed) -> Iterator[Plot]:
    totals, processes = result.fits("yields"), result.fits("process_yields")
    if not totals:
        return
    before = processes["prefit"]
    both = pd.concat([before, processes.get("background")])
    signal, backgrounds = before[before["is_signal"]], both[~both["is_signal"]]
    order = _by_importance(backgrounds)
    panels = _panels(totals["prefit"])
    for index, channels in enumerate(panels[:MOST_PANELS], 1):
        bins = pd.MultiIndex.from_frame(_of(totals["prefit"], channels)[["channel", "bin"]])
        colours = _colours(_by_importance(_of(backgrounds, channels)), order)
        name = channels[0] if len(channels) == 1 else "channels" if len(panels) == 1 else f"channels_{index}"
        for fit in [fit for fit in ("prefit", "background") if fit in totals]:
            own = _of(totals[fit], channels)
            line, line_label = None, ""
            if fit == "prefit":
                factor, line_label = _signal_scale(result)
                line = factor * _summed(_of(signal, channels), bins).to_numpy()
            elif not result.is_blind and result.row["mu_hat"] > 0:
                line = _of(totals["best"], channels)["total"].to_numpy()
                line_label = rf"Best fit, $\mu$ = {figure_number(result.row['mu_hat'], 2)}"
            layers = _layers(result, _of(processes.get(fit, before.iloc[:0]), channels), bins, colours)
            where = [result.name_label(channels[0])] if len(channels) == 1 else []
            where.append(result.fit_label(fit) + ", blinded" * bool(own["observed"].isna().all()))
            note = "; correlated measurements appear as independent combinations" * bool(own["sigma"].notna().any())
            yield result.plot(
                f"{'prefit' if fit == 'prefit' else 'postfit'}_{name}",
                f"Yields {'before the fit' if fit == 'prefit' else 'after the fit without signal'} in "
                f"{', '.join(channels)}, with the uncertainty of their total{note}",
                draw_stack,
                Stack(own, layers, line, line_label, line_is_total=fit != "prefit"),
                title="\n".join(where),
                size=(max(5.6, 0.26 * len(own)) if len(channels) > 1 else 5.6, 5.6),
            )


def _signal_scale(result: Diagnosed) -> tuple[float, str]:
    """Return the factor on the signal as drawn, and its label: 1, unless μ = 1 is far from the search's reach."""
    power = round(log10(result.row["expected"])) if 0 < result.row["expected"] < inf else 0
    if abs(power) <= 2:
        return 1.0, r"Signal, $\mu$ = 1"
    return 10.0**power, rf"Signal ($\mu$ = 1) $\times\,10^{{{power}}}$"


def _of(rows: pd.DataFrame, channels: list[str]) -> pd.DataFrame:
    return rows[rows["channel"].isin(channels)]


def _summed(rows: pd.DataFrame, bins: pd.MultiIndex) -> pd.Series:
    return rows.groupby(["channel", "bin"])["events"].sum().reindex(bins, fill_value=0.0)


def _panels(bins: pd.DataFrame) -> list[list[str]]:
    """Return the channels of each figure."""
    panels: list[list[str]] = []
    shared: list[str] = []
    taken = 0
    for channel, rows in bins.groupby("channel", sort=False):
        has_axis = len(rows) > 1 and rows["low"].notna().any()
        if len(rows) > _FEW_BINS or has_axis or rows["sigma"].notna().any():
            panels.append([str(channel)])
            continue
        if not shared or taken + len(rows) > _BINS_TOGETHER:
            panels.append(shared := [])
            taken = 0
        shared.append(str(channel))
        taken += len(rows)
    return panels


def _by_importance(rows: pd.DataFrame) -> list[str]:
    """Return the processes by their share of the bins, so that one that fills a signal region is never hidden."""
    size = rows["events"].abs()
    share = size / size.groupby([rows["channel"], rows["bin"]]).transform("sum")
    total = share.groupby(rows["process"], sort=False).sum()
    return total[total > 0].sort_values(ascending=False, kind="stable").index.tolist()


def _colours(names: list[str], overall: list[str]) -> dict[str, str]:
    """Return the processes to name, each with the colour that it has in every figure, as far as colours last."""
    shown = names if len(names) <= _MOST_PROCESSES else names[: _MOST_PROCESSES - 1]
    fixed = {name: colour for name, colour in zip(overall, _PALETTE, strict=False) if name in shown}
    spare = (colour for colour in _PALETTE if colour not in fixed.values())
    return {name: fixed.get(name) or next(spare) for name in shown}


def _layers(
    result: Diagnosed, rows: pd.DataFrame, bins: pd.MultiIndex, colours: dict[str, str]
) -> list[tuple[str, str, pd.Series]]:
    """Return each background's label, colour and yields, the largest first."""
    rows = rows[~rows["is_signal"]]
    layers = [(result.name_label(name), c, _summed(rows[rows["process"] == name], bins)) for name, c in colours.items()]
    rest = _summed(rows[~rows["process"].isin(list(colours))], bins)
    return [*layers, ("Other backgrounds", _OTHERS, rest)] if rest.any() else layers
