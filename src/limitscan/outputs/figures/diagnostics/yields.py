"""The fit plots: which channels share a figure of yields, and which processes it names."""

from collections.abc import Iterator
from math import inf, log10

import numpy as np
import pandas as pd

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed, figure_number
from limitscan.outputs.figures.diagnostics.stack import Stack, draw_stack
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.processes import grouped, palette
from limitscan.words import selects

_FEW_BINS, _BINS_TOGETHER = 6, 30  # channels with few bins stand side by side
_MOST_PROCESSES = 8  # besides those that the config names
_OTHERS = "#dddddd"
_WHEN = {"prefit": "before the fit", "background": "after the fit without signal", "best": "after the fit with signal"}

Tables = dict[str, pd.DataFrame]  # by fit


def plots(result: Diagnosed) -> Iterator[Plot]:
    settings, totals = result.run.settings.fit_plots, result.fits("yields")
    if not totals:
        return
    processes = {
        fit: rows.assign(process=grouped(rows["process"], settings))
        for fit, rows in result.fits("process_yields").items()
    }
    both = pd.concat([processes["prefit"], processes.get("background")])
    order, bins = _by_importance(both[~both["is_signal"]]), totals["prefit"]
    chosen = [name for name in bins["channel"].unique() if any(selects(one, name) for one in settings.channels)]
    panels, sums = _panels(_of(bins, chosen)), result.fits("channel_yields")
    regions = sums["prefit"]["channel"].unique().tolist() if sums else []
    if len(regions) > 1 and (len(bins) > len(regions) or len(panels) > 1 or len(chosen) < len(regions)):
        yield from _plots(result, "summary", regions, *_as_bins(result, sums), order)
    for index, channels in enumerate(panels, 1):
        name = channels[0] if len(channels) == 1 else "channels" if len(panels) == 1 else f"channels_{index}"
        yield from _plots(result, name, channels, totals, processes, order)


def _as_bins(result: Diagnosed, sums: Tables) -> tuple[Tables, Tables]:
    """Return the tables of totals and of processes as if each channel were one bin."""
    totals, processes = {}, {}
    for fit, rows in sums.items():
        whole, background = (rows[rows["kind"] == kind].reset_index() for kind in ("total", "total background"))
        main = background if fit == "prefit" else whole
        totals[fit] = main.assign(bin=1, low=np.nan, high=np.nan, sigma=np.nan, total=main["events"]).assign(
            total_error=main["error"], total_with_signal=whole["events"], total_with_signal_error=whole["error"]
        )
        own = rows[rows["process"].notna()]
        names = grouped(own["process"], result.run.settings.fit_plots)
        processes[fit] = own.assign(bin=1, is_signal=own["kind"] == "signal", process=names)
    return totals, processes


def _plots(
    result: Diagnosed, name: str, channels: list[str], totals: Tables, processes: Tables, order: list[str]
) -> Iterator[Plot]:
    def stack(fit: str) -> Stack:
        own = {key: _of(rows, channels) for key, rows in processes.items()}
        return _stack(result, fit, {key: _of(rows, channels) for key, rows in totals.items()}, own, order)

    fits, first = result.shown_fits(totals), _of(totals["prefit"], channels)
    panels = result.run.settings.fit_plots.panels or (("ratio", "pull") if name == "summary" else ("ratio",))
    for fit in fits:
        stem = "prefit" if fit == "prefit" else "postfit_best" if fit == "best" and "background" in fits else "postfit"
        where = [result.name_label(channels[0])] if len(channels) == 1 else []
        where.append(result.fit_label(fit) + ", blinded" * bool(first["observed"].isna().all()))
        note = "; correlated measurements appear as independent combinations" * bool(first["sigma"].notna().any())
        yield result.plot(
            f"{stem}_{name}",
            f"Yields {_WHEN[fit]} in {'each channel' if name == 'summary' else ', '.join(channels)}, "
            f"with the uncertainty of their total{note}",
            lambda result, fit, ax: draw_stack(result, stack(fit), panels, ax),
            fit,
            title="\n".join(where),
            size=(min(max(5.6, 0.26 * len(first)), 30) if len(channels) > 1 else 5.6, 4.6 + len(panels)),
        )


def _stack(result: Diagnosed, fit: str, totals: Tables, processes: Tables, order: list[str]) -> Stack:
    """Return what one figure shows. A signal is stacked if it is fitted or evident, and is otherwise a line."""
    bins, before = totals[fit], processes["prefit"]
    places, own = pd.MultiIndex.from_frame(bins[["channel", "bin"]]), processes.get(fit, before.iloc[:0])
    both = pd.concat([before, processes.get("background")])
    signal_colour, *spare = palette(result.run.settings.experiment, len(order))
    colours = _colours(result, _by_importance(both[~both["is_signal"]]), order, spare)
    layers, signal = _layers(result, own[~own["is_signal"]], places, colours), own[own["is_signal"]]
    names = signal["process"].unique().tolist()
    is_named = len(names) == 1 and (names[0] in result.run.settings.labels or names[0] in result.groups)
    label = result.name_label(names[0]) if is_named else "Signal"
    signal_colour = (is_named and result.colour_of(names[0])) or signal_colour
    if fit == "best" or (fit == "prefit" and result.has_evidence):
        if fit == "prefit":
            bins = bins.assign(total=bins["total_with_signal"], total_error=bins["total_with_signal_error"])
        else:
            label += rf", $\mu$ = {figure_number(result.row['mu_hat'])}"
        return Stack(bins, [(label, signal_colour, _summed(signal, places)), *layers], with_signal=True)
    if fit == "prefit":
        factor, times = _signal_scale(result)
        return Stack(bins, layers, factor * _summed(signal, places).to_numpy(), label + times, signal_colour)
    if result.is_blind or result.row["mu_hat"] <= 0:
        return Stack(bins, layers)
    label = rf"Best fit, $\mu$ = {figure_number(result.row['mu_hat'], 2)}"
    return Stack(bins, layers, totals["best"]["total"].to_numpy(), label, signal_colour, line_is_total=True)


def _signal_scale(result: Diagnosed) -> tuple[float, str]:
    """Return the factor on the signal as drawn, and words for it: 1, unless μ = 1 is far from the search's reach."""
    power = round(log10(result.row["expected"])) if 0 < result.row["expected"] < inf else 0
    if abs(power) <= 2:
        return 1.0, r", $\mu$ = 1"
    return 10.0**power, rf" ($\mu$ = 1) $\times\,10^{{{power}}}$"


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
    share = size / (size.groupby([rows["channel"], rows["bin"]]).transform("sum") + 1e-3)  # padding fills no bin
    total = share.groupby(rows["process"], sort=False).sum()
    return total[total > 1e-5 * total.max()].sort_values(ascending=False, kind="stable").index.tolist()


def _colours(result: Diagnosed, names: list[str], overall: list[str], colours: list[str]) -> dict[str, str]:
    """Return the processes to name, each with the colour that it has in every figure, as far as colours last.

    Those of the config come first, in its order.
    """
    named, others = [name for name in result.groups if name in names], [n for n in names if n not in result.groups]
    room = max(_MOST_PROCESSES - len(named), 1)
    shown = named + (others if len(others) <= room else others[: room - 1])
    fixed = {name: colour for name in overall if (colour := result.colour_of(name))}
    free = [colour for colour in colours if colour not in fixed.values()]
    fixed |= zip((name for name in overall if name not in fixed), free, strict=False)
    spare = (colour for colour in free if colour not in map(fixed.get, shown))
    return {name: fixed.get(name) or next(spare, _OTHERS) for name in shown}


def _layers(
    result: Diagnosed, rows: pd.DataFrame, bins: pd.MultiIndex, colours: dict[str, str]
) -> list[tuple[str, str, pd.Series]]:
    """Return each background's label, colour and yields, from the top down."""
    layers = [(result.name_label(name), c, _summed(rows[rows["process"] == name], bins)) for name, c in colours.items()]
    rest = _summed(rows[~rows["process"].isin(list(colours))], bins)
    return (
        [*layers, ("Other backgrounds", _OTHERS, rest)]
        if rest.abs().sum() > 1e-5 * rows["events"].abs().sum()
        else layers
    )
