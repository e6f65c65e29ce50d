"""The diagnostics of one point and combination, and the words that its figures share."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.drawing.labels import coordinates_label, label_of, literal
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import number

MOST_RESULTS_DRAWN = 8  # each has about ten figures; the tables hold them all
_LONGEST_NAME = 44
_LONG_WORD = re.compile(r"[\w…]{34,}")


class Diagnosed:
    def __init__(self, run: FinishedRun, point: int, row: dict[str, Any]) -> None:
        self.run, self.point, self.row = run, point, row
        self.is_blind = pd.isna(row["mu_hat"])
        self.main_fit = "asimov" if self.is_blind else "best"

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
        if name in self.run.settings.labels or len(name) <= _LONGEST_NAME:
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
        where = [label_of(run, combination) if several else "", coordinates_label(run, coordinates)]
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


def drawn_results(run: FinishedRun) -> list[Diagnosed]:
    """Return the results that get figures. Of too many, those at `figures.points`, or some evenly spread."""
    rows = run.table("diagnostics")
    if not len(rows):
        return []
    rows = rows[(rows["status"] != "failed") & rows["chosen"].isna()]
    wanted = run.wanted_points()
    if len(rows) > MOST_RESULTS_DRAWN and rows.index.isin(wanted).any():
        rows = rows[rows.index.isin(wanted)]
    elif len(rows) > MOST_RESULTS_DRAWN:
        rows = rows.iloc[np.linspace(0, len(rows) - 1, MOST_RESULTS_DRAWN).round().astype(int)]
    return [Diagnosed(run, int(point), dict(row)) for point, (_, row) in zip(rows.index, rows.iterrows(), strict=True)]


def figure_number(value: float, digits: int = 3) -> str:
    """Return a number with a true minus sign and a typeset power of ten."""
    mantissa, _, exponent = number(value, digits).replace("-", "−").partition("e")
    return rf"{mantissa}$\times 10^{{{int(exponent.replace('−', '-'))}}}$" if exponent else mantissa


def with_errors(value: float, below: float, above: float) -> str:
    """Return a value with its uncertainties, all to the second digit of the smaller one."""
    known = [error for error in (below, above) if 0 < error < np.inf]
    if not known or not np.isfinite(below + above):
        return figure_number(value)
    power = power_of_ten(max(abs(value), *known))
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
