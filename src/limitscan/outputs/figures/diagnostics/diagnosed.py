"""The diagnostics of one point and combination, and the words that its figures share."""

import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.drawing.labels import coordinates_label, label_of, literal, public_name
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.findings import Findings
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import number

_MOST_DRAWN, _SAMPLE = 4, 2  # results: each has a dozen figures or more, and the tables hold them all
_LONGEST_NAME = 44
_LONG_WORD = re.compile(r"[\w…]{34,}")


class Diagnosed:
    def __init__(self, run: FinishedRun, point: int, row: dict[str, Any]) -> None:
        self.run, self.point, self.row = run, point, row
        self.is_blind = pd.isna(row["mu_hat"])
        self.main_fit = "asimov" if self.is_blind else "best"
        self.has_evidence = pd.notna(row.get("has_evidence")) and bool(row["has_evidence"])
        self.groups = run.settings.fit_plots.processes

    def shown_fits(self, known: Collection[str]) -> list[str]:
        """Return the fits whose yields are shown. If a signal is evident, the fit without it is of no interest."""
        wanted = self.run.settings.fit_plots.fits or ("prefit", "best" if self.has_evidence else "background")
        # A blind run has no best fit.
        return [fit for fit in dict.fromkeys(fit if fit in known else "background" for fit in wanted) if fit in known]

    def colour_of(self, process: str) -> str | None:
        return self.groups[process].colour if process in self.groups else None

    def table(self, name: str) -> pd.DataFrame:
        rows = self.run.table(name, point=self.point, combination=self.row["combination"], method=self.row["method"])
        return rows.reset_index(drop=True)

    def fits(self, name: str) -> dict[str, pd.DataFrame]:
        """Return a table's rows by fit."""
        rows = self.table(name)
        return {str(fit): own for fit, own in rows.groupby("fit", sort=False)} if len(rows) else {}

    def fit_label(self, fit: str) -> str:
        return {
            "prefit": "Pre-fit",
            "background": "Background-only fit",
            "best": "Signal + background fit",
            "asimov": rf"Expected for $\mu$ = {figure_number(self.row['asimov_mu'])}",
            "asimov_without_signal": r"Expected for $\mu$ = 0",
        }[fit]

    def name_label(self, name: str) -> str:
        """Return the label of a parameter, a process or a channel. A long name loses its middle."""
        if name in self.run.settings.labels or name in self.groups or len(name) <= _LONGEST_NAME:
            return r"$\mu$" if name == "μ" else label_of(self.run, name)
        return literal(_shortened(name, _LONGEST_NAME))

    def plot(
        self,
        name: str,
        caption: str,
        draw: Callable[..., None],
        *arguments: Any,
        title: str = "",
        size: tuple[float, float] = Plot.size,
    ) -> Plot:
        """Return the plot that `draw(self, *arguments, ax)` makes."""
        run, combination, method = self.run, self.row["combination"], self.row["method"]
        coordinates = run.coordinates(self.point)
        several = len(run.presentation.combinations) > 1
        own_label = [] if method == "diagnostics" else [method]
        named = public_name(run, combination, among=len(run.presentation.combinations)) * several
        where = [named, coordinates_label(run, coordinates)]
        heading = "\n".join(filter(None, [", ".join(filter(None, where)), title]))
        source = [f"Combination {combination}", f"method {method}", run.describe(coordinates)]
        return Plot(
            name="_".join([name, self.run.file_name(coordinates), *([combination] if several else []), *own_label]),
            caption=f"{caption}. {', '.join(filter(None, source))}.",
            title=_LONG_WORD.sub(lambda word: _shortened(word[0], 30), heading),
            draw=partial(draw, self, *arguments),
            size=size,
        )


def _shortened(name: str, length: int) -> str:
    return f"{name[: length // 2]}…{name[1 - length // 2 :]}"


def drawn_results(findings: Findings) -> list[Diagnosed]:
    """Return the results that get figures. Of many, the main combination's at `figures.points`, or a few."""
    run = findings.run
    every = run.table("diagnostics")
    if not len(every):
        return []
    rows = every[(every["status"] != "failed") & every["chosen"].isna()]
    if names := run.settings.diagnosed or ([findings.main_combination] if len(rows) > _MOST_DRAWN else []):
        named = every[every["combination"].isin(names)]
        members = set(zip(named.index, named["chosen"].fillna(named["combination"]), strict=True))
        is_named = np.array([pair in members for pair in zip(rows.index, rows["combination"], strict=True)], bool)
        rows = rows[is_named] if is_named.any() else rows
    wanted = run.wanted_points()
    if len(rows) > _MOST_DRAWN and rows.index.isin(wanted).any():
        rows = rows[rows.index.isin(wanted)]
    elif len(rows) > _MOST_DRAWN:
        rows = rows.iloc[np.linspace(0, len(rows) - 1, _SAMPLE + 2)[1:-1].round().astype(int)]
    return [Diagnosed(run, int(point), dict(row)) for point, (_, row) in zip(rows.index, rows.iterrows(), strict=True)]


def figure_number(value: float, digits: int = 3) -> str:
    """Return a number with a true minus sign and a typeset power of ten."""
    mantissa, _, exponent = number(value, digits).replace("-", "−").partition("e")
    return rf"{mantissa}$\times 10^{{{int(exponent.replace('−', '-'))}}}$" if exponent else mantissa


def with_errors(value: float, below: float, above: float, *, plain: bool = False) -> str:
    """Return a value with its uncertainties, all to the second digit of the smaller one. `plain` takes out no power."""
    known = [error for error in (below, above) if 0 < error < np.inf]
    if not known or not np.isfinite(below + above):
        return figure_number(value)
    power = 0 if plain else power_of_ten(max(abs(value), *known))
    decimals = max(0, 1 - int(np.floor(np.log10(max(min(known), max(known) / 10)))) + power)
    middle, down, up = (f"{round(x / 10.0**power, decimals) + 0.0:.{decimals}f}" for x in (value, below, above))
    text = rf"{middle} \pm {up}" if down == up else f"{{{middle}}}^{{+{up}}}_{{-{down}}}"
    return rf"$({text}) \times 10^{{{power}}}$" if power else f"${text}$"


def power_of_ten(size: float) -> int:
    """Return the power of ten to take out of numbers of this size: 0 where they read well as they are."""
    return 0 if not 0 < size < np.inf or 2e-3 <= size < 1e5 else int(np.floor(np.log10(size)))


def scaled(label: str, size: float) -> tuple[str, float]:
    """Return an axis' label and unit for numbers of this size."""
    power = power_of_ten(size)
    return (f"{label} [$10^{{{power}}}$]" if power else label), 10.0**power


def name_rows(ax: Axes, labels: list[str]) -> np.ndarray:
    """Give each label a row, from the top down, and return the rows' heights."""
    heights = np.arange(len(labels))[::-1].astype(float)
    ax.set_yticks(heights, labels, fontsize=10.5)
    ax.yaxis.minorticks_off()
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(-0.5, len(labels) - 0.5)
    return heights
