"""Pulls and constraints of the nuisance parameters."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed, name_rows, with_errors
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS, INNER_BAND, OUTER_BAND
from limitscan.outputs.results import column

_PAGE = 36
_MOST_PAGES = 5  # of global parameters. Per-bin ones get one page
_LOOKS = {"background": (COLOURS[0], "s", "white"), "best": ("black", "o", "black"), "asimov": ("black", "o", "black")}


def plots(result: Diagnosed) -> Iterator[Plot]:
    fits = result.fits("pulls")
    fits = {fit: fits[fit].set_index("parameter") for fit in ("background", result.main_fit) if fit in fits}
    if not fits:
        return
    rows = pd.concat(fits.values())
    # A free parameter, a large pull and a strong constraint are what a reader looks for.
    notable = np.abs(column(rows, "pull")) + np.abs(1 - np.nan_to_num(column(rows, "constraint"), nan=1.0))
    rows = rows.assign(notable=np.nan_to_num(notable, nan=np.inf)).sort_values(
        "notable", ascending=False, kind="stable"
    )
    rows = rows[~rows.index.duplicated()]
    for per_bin, stem, most in ((False, "pulls", _MOST_PAGES * _PAGE), (True, "per_bin_pulls", _PAGE)):
        own = rows[rows["per_bin"] == per_bin]
        is_free = own["pull"].isna().to_dict()
        names = sorted(own.index[:most], key=lambda name: (is_free[name], _in_natural_order(name)))
        pages = np.array_split(np.array(names, object), -(-len(names) // _PAGE)) if names else []
        part = f"Most pulled or constrained: {most} of {len(own):,}" if len(own) > most else ""
        caption = f"Pulls of the {'per-bin' if per_bin else 'nuisance'} parameters; a bar below ±1 is a constraint"
        for index, page in enumerate(pages, 1):
            name = f"{stem}_{index}" if len(pages) > 1 else stem
            size = (5.2, 0.24 * len(page) + 1.7)
            yield result.plot(name, caption, _draw, fits, list(page), title=part, size=size)


def _in_natural_order(name: str) -> str:
    """Return a key that puts bin 2 before bin 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name.casefold())


def _draw(result: Diagnosed, fits: dict[str, pd.DataFrame], names: list[str], ax: Axes) -> None:
    heights = name_rows(ax, [result.name_label(name) for name in names])
    draw_pulls(ax, {fit: rows.loc[names] for fit, rows in fits.items()}, heights, result)
    make_headroom(ax, len(names))


def make_headroom(ax: Axes, n_rows: int) -> None:
    """Leave the top of the frame to the legend, so that rows keep their height however few they are."""
    ax.set_ylim(-1.0, n_rows + 4.5)


def draw_pulls(ax: Axes, fits: dict[str, pd.DataFrame], heights: np.ndarray, result: Diagnosed) -> None:
    """Draw each fit's pulls against the constraints. A parameter without one has its value written out."""
    both = pd.concat(fits.values())
    ends = np.abs(column(both, "pull")) + np.nan_to_num(column(both, "constraint"), posinf=0.0).clip(max=2)
    reach = max(2.6, 1.08 * np.nan_to_num(ends).max())
    is_constrained = np.isfinite(column(next(iter(fits.values())), "pull")).repeat(2)
    edges = np.column_stack([heights + 0.5, heights - 0.5]).ravel()
    for sigma, colour in ((2, OUTER_BAND), (1, INNER_BAND)):
        ax.fill_betweenx(edges, -sigma, sigma, where=is_constrained.tolist(), color=colour, alpha=0.55, lw=0)
    ax.plot(np.where(is_constrained, 0, np.nan), edges, color="0.3", lw=0.6)
    for place, (fit, rows) in enumerate(fits.items()):
        colour, marker, face = _LOOKS[fit]
        side = 2 * place + 1 - len(fits)
        pull, y = column(rows, "pull"), heights - 0.19 * side
        width = np.nan_to_num(column(rows, "constraint"), posinf=2 * reach)
        ax.hlines(y, pull - width, pull + width, color=colour, lw=1.1)
        ax.plot(pull, y, marker, color=colour, mfc=face, ms=3.6, label=result.fit_label(fit))
        for row in np.flatnonzero(np.isnan(pull)):
            value, error = column(rows, "value")[row], column(rows, "error")[row]
            text = "not measured" if error == np.inf else with_errors(value, error, error)
            ax.text(side * reach / 2, heights[row], text, color=colour, ha="center", va="center", fontsize=10.5)
    ax.set(xlim=(-reach, reach), xlabel=r"$(\hat{\theta} - \theta_0)\,/\,\Delta\theta$")
