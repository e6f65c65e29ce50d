"""What figures along one axis share: the x axis, curves with gaps, bands and marks."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.drawing.labels import label_of, wrapped
from limitscan.outputs.figures.drawing.layout import lock_range
from limitscan.outputs.figures.drawing.style import FAILED
from limitscan.outputs.slices import Slice

MOST_MARKERS = 60  # on one curve; more would merge
MOST_VECTORS = 3_000  # points of one artist; more go into a PDF as an image
_MOST_TURNS = 150  # from rising to falling or back, that a curve of full width can show
_FEW_POINTS = 12  # with no more than these, the first and the last stand clear of the frame


def is_jagged(y: np.ndarray) -> bool:
    signs = np.sign(np.diff(y))
    return bool((signs[1:] * signs[:-1] < 0).sum() > _MOST_TURNS)


class LineFrame:
    """Axes that show slices along x. Values are given for every point of the run."""

    def __init__(self, ax: Axes, lines: list[Slice]) -> None:
        self.ax, self.view, self.run = ax, lines[0].view, lines[0].run
        points = np.concatenate([line.points for line in lines])
        column = self.run.points.get(self.view.x, pd.Series([self.run.presentation.name]))
        self.is_continuous = lines[0].is_numeric and column[points].nunique() > 1
        self._is_log = self.is_continuous and all(line.is_log(self.view.x) for line in lines)
        ax.set_xlabel(label_of(self.run, self.view.x))
        if self.is_continuous:
            self.x = column.to_numpy()
            ax.set_xscale("log" if self._is_log else "linear")
            ends = np.log(self.x[points]) if self._is_log else self.x[points]
            room = 0.03 * np.ptp(ends) * (len(points) <= _FEW_POINTS)
            ends = np.array([ends.min() - room, ends.max() + room])
            ax.set_xlim(*self.view.x_range or (np.exp(ends) if self._is_log else ends))
        else:
            self._name_places(column, column[points].unique())

    def _name_places(self, column: pd.Series, values: Any) -> None:
        self.x = pd.Index(values).get_indexer(pd.Index(column)).astype(float)
        names = [label_of(self.run, value) if isinstance(value, str) else f"{value:.13g}" for value in values]
        step = -(-len(names) // 30)
        crowded = max(map(len, names)) * len(names) > 50
        slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        self.ax.set_xticks(range(0, len(names), step), [wrapped(name, 30) for name in names[::step]], **slant)
        self.ax.set_xticks([], minor=True)
        self.ax.set_xlim(-0.75, len(names) - 0.25)

    def set_y_range(self, values: Iterable[np.ndarray], *, floor: float = 0.0) -> None:
        """Choose a scale and a range that show all the finite `values`."""
        shown = np.concatenate(list(values))
        # A logarithmic axis cannot show a limit of zero, so it takes a wider spread to be worth one.
        spread = 40 if (shown == 0).any() else 8
        shown = np.maximum(shown[np.isfinite(shown) & (shown > 0)], floor)
        low, high = (shown.min(), shown.max()) if len(shown) else (0.1, 10.0)
        scale = self.view.limit_scale
        if scale == "auto":
            needs_exponent = not 1e-4 < high < 1e6  # which a linear axis would print where the header stands
            scale = (
                "log" if (high > spread * low or needs_exponent) and (self.view.y_range or (1,))[0] > 0 else "linear"
            )
        self.ax.set_yscale(scale)
        room = max(high / low, 10) ** 0.07
        self.ax.set_ylim(*self.view.y_range or ((low / room, high * room) if scale == "log" else (0, 1.08 * high)))
        if self.view.y_range:
            lock_range(self.ax)

    def curve(self, points: np.ndarray, values: np.ndarray, **style: Any) -> None:
        """Draw a curve. It breaks at points without a finite value."""
        if np.isfinite(values[points]).any():
            x, (y,) = self._track(points, np.where(np.isfinite(values), values, np.nan))
            if is_jagged(y):  # thin, pale and behind the smooth curves, or it would hide them and the bands
                style |= {"lw": 0.4, "alpha": 0.6, "zorder": 1.7}
            self.ax.plot(x, y, **style)

    def band(self, points: np.ndarray, low: np.ndarray, high: np.ndarray, **style: Any) -> None:
        """Draw a band. An infinite upper end runs off the frame."""
        x, (low, high) = self._track(points, np.where(np.isfinite(low), low, np.nan), high)
        self.ax.fill_between(x, self.reach(low), self.reach(high), rasterized=len(x) > MOST_VECTORS, **style)

    def reach(self, values: np.ndarray) -> np.ndarray:
        """Return values with zero and infinity replaced by heights well beyond the frame."""
        bottom, top = self.ax.get_ylim()
        if self.ax.get_yscale() == "linear":
            return np.minimum(values, 100 * top)
        return np.clip(values, bottom * (bottom / top), top * (top / bottom) ** 4)

    def marks(self, points: np.ndarray, values: np.ndarray, **style: Any) -> None:
        style["ls"] = ""
        self.ax.plot(self.x[points], values[points], rasterized=len(points) > MOST_VECTORS, **style)

    def flag(self, points: np.ndarray, label: str, marker: str, colour: str) -> None:
        """Mark points at the foot of the frame."""
        if len(points):
            height, transform = np.full(len(self.x), 0.035), self.ax.get_xaxis_transform()
            self.marks(points, height, label=label, marker=marker, color=colour, ms=6, mew=1.5, transform=transform)

    def flag_failed(self, points: np.ndarray) -> None:
        self.flag(points, "Failed", "x", FAILED)

    def _track(self, points: np.ndarray, *columns: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the x and the values to draw. A point without a neighbour is given some width, to be seen."""
        drawn = ~np.isnan([column[points] for column in columns]).any(axis=0)
        padded = np.pad(drawn, 1)
        alone = drawn & ~(self.is_continuous & (padded[:-2] | padded[2:]))
        copies = np.where(alone, 3, 1)
        repeated = np.repeat(points, copies)
        shift = np.zeros(len(repeated))
        starts = (np.cumsum(copies) - copies)[alone]
        shift[starts], shift[starts + 1], shift[starts + 2] = -1, 1, np.nan
        left, right = self.ax.get_xlim()
        reach = np.clip(0.5 / max(len(points), 1), 0.0005, 0.015)  # of the axis: no further than half way to the next
        if self._is_log:
            x = self.x[repeated] * (right / left) ** (reach * shift)
        else:
            x = self.x[repeated] + shift * (reach * (right - left) if self.is_continuous else 0.35)
        return x, [column[repeated] for column in columns]
