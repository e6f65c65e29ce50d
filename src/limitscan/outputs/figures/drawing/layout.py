"""Place the legend and the experiment's label where they cover nothing, making room above the curves."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.legend_handler import HandlerLine2D
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from limitscan.config.figures import Figures
from limitscan.outputs.figures.drawing.header import add_header
from limitscan.outputs.figures.drawing.labels import printed_length, wrapped
from limitscan.outputs.figures.drawing.ticks import label_log_ticks, space_long_labels

BACKDROP = "backdrop"  # the gid of a pale area that the legend may cover
_GAP = 0.035  # to the frame and to the curves, as a fraction of the frame
BESIDE = "beside"  # marks lines that the legend shows on both sides of the line with their label
SHADES = "shades"  # marks a map, which a legend in a white box may cover if the frame cannot grow
_BOXED: dict[str, Any] = {"frameon": True, "framealpha": 1, "fancybox": False, "facecolor": "white", "borderpad": 0.5}
_MOST_STRETCH = 1.9  # of the y range. A legend that needs more room goes beside the frame


def finish(ax: Axes, title: str, settings: Figures) -> None:
    """Add the header and the legend. A y range that is locked with `lock_range` stays as it is."""
    outlines, is_probability = _outlines(ax), ax.get_gid() == "probability"
    most = 1.0 if ax.get_gid() == "locked" else _MOST_STRETCH
    header = add_header(ax, settings, inside=not is_probability)
    boxes = [box for box in (_box(ax, text) for text in header if text.get_text()) if box.y0 < 1]
    taken = Bbox.union(boxes) if boxes and not is_probability else None
    stretch = _stretch_to_clear(outlines, taken) if taken else 1.0
    if stretch > most:
        for text in header:
            text.remove()
        add_header(ax, settings, inside=False)
        taken, stretch = None, 1.0
    if is_probability:
        outlines[:, 1] = 1 - outlines[:, 1]
    stretch = max(stretch, _place_legend(ax, title, outlines, taken, most, from_below=is_probability))
    scale = ax.yaxis.get_transform()
    bottom, top = scale.transform(np.array(ax.get_ylim()))
    ends = [top - (top - bottom) * stretch, top] if is_probability else [bottom, bottom + (top - bottom) * stretch]
    ax.set_ylim(*scale.inverted().transform(np.array(ends)))
    ax.set_xlabel(wrapped(ax.get_xlabel(), 62))
    ax.set_ylabel(wrapped(ax.get_ylabel(), 46))
    for axis in (ax.xaxis, ax.yaxis):
        label_log_ticks(axis)
    space_long_labels(ax.xaxis)


def lock_range(ax: Axes) -> None:
    ax.set_gid("locked")


def end_at_one(ax: Axes) -> None:
    """End an axis of probabilities at 1. If it is logarithmic, room for the legend is made below the curves."""
    ax.set_ylim(top=1.0)
    ax.set_gid("probability" if ax.get_yscale() == "log" else "locked")


def _place_legend(
    ax: Axes, title: str, outlines: np.ndarray, taken: Bbox | None, most: float, *, from_below: bool
) -> float:
    """Put the legend where it needs the least room, and return by how much the y range must be stretched for it."""
    entries: dict[str, tuple[Artist, ...]] = {}
    for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
        # Artists with one label, such as a curve and its band, share an entry.
        label = wrapped(label, 40)
        entries[label] = (*entries.get(label, ()), handle)
    if not entries and not title:
        return 1.0
    two_columns = len(entries) > 4 and max(map(printed_length, entries)) <= 28
    for columns in (1,) if not two_columns else (1, 2) if taken else (2, 1):
        legend = _legend(ax, entries, title, columns)
        size = _box(ax, legend)
        places = [(_stretch_to_clear(outlines, box), box) for box in _places(size.width, size.height, taken)]
        stretch, box = min(places, key=lambda place: place[0], default=(np.inf, size))
        if stretch <= most:
            legend.set_bbox_to_anchor((box.x0, 1 - box.y0 if from_below else box.y1))
            return stretch
    if ax.child_axes:  # a colour bar stands on the right
        legend = _legend(ax, entries, title, 2)
        legend.set_bbox_to_anchor((0, -0.22))
    else:
        _legend(ax, entries, title, 1).set_bbox_to_anchor((1 + _GAP, 1))
    return 1.0


def _legend(ax: Axes, entries: dict[str, Any], title: str, columns: int) -> Legend:
    return ax.legend(
        list(entries.values()),
        list(entries),
        title=wrapped(title, 40 if columns == 1 else 60),
        ncols=columns,
        loc="upper left",
        alignment="left",
        **(_BOXED if any(_may_be_covered(ax, artist) for artist in ax.collections) else {}),
        handler_map={line: _OnBothSides() for line in ax.lines if line.get_gid() == BESIDE},
    )


class _OnBothSides(HandlerLine2D):
    def create_artists(self, *arguments: Any) -> Any:
        (line,), height = super().create_artists(*arguments), arguments[5]
        assert isinstance(line, Line2D)
        left, *_, right = np.asarray(line.get_xdata())
        line.set_data([left, right, np.nan, left, right], height * np.array([0, 0, np.nan, 1, 1]))
        return [line]


def _places(width: float, height: float, taken: Bbox | None) -> list[Bbox]:
    """Return boxes along the top of the frame, right, left and middle, each below the header if it is in the way."""
    if width > 1 - 2 * _GAP:
        return []
    places = []
    for left in (1 - _GAP - width, _GAP, (1 - width) / 2):
        top = taken.y0 - _GAP / 2 if taken and left < taken.x1 + _GAP / 2 else 1 - _GAP
        places.append(Bbox.from_bounds(left, top - height, width, height))
    return places


def _box(ax: Axes, artist: Artist) -> Bbox:
    return artist.get_window_extent().transformed(ax.transAxes.inverted())


def _may_be_covered(ax: Axes, artist: Artist) -> bool:
    return ax.get_gid() == "locked" and artist.get_gid() == SHADES


def _outlines(ax: Axes) -> np.ndarray:
    """Return the vertices of all that is drawn, as fractions of the frame, with a row of NaN between artists."""
    ax.get_ylim()  # settles automatic ranges
    single: list[Any] = [*ax.lines, *ax.patches]
    drawn = [(artist, artist.get_path()) for artist in single]
    drawn += [
        (artist, path) for artist in ax.collections if not _may_be_covered(ax, artist) for path in artist.get_paths()
    ]
    gap = np.full((1, 2), np.nan)
    pieces = [gap]
    for artist, path in (pair for pair in drawn if pair[0].get_gid() != BACKDROP):
        pieces += [(artist.get_transform() - ax.transAxes).transform(path.vertices), gap]
    pieces += [_box(ax, text).corners() for text in ax.texts if text.get_transform_rotates_text()]
    return np.concatenate(pieces)


def _stretch_to_clear(outlines: np.ndarray, box: Bbox) -> float:
    """Return by how much the y range must be stretched for everything to pass below the box."""
    if box.y0 <= 2 * _GAP:
        return np.inf
    x, y = outlines.T
    left, right = box.x0 - _GAP / 2, box.x1 + _GAP / 2
    heights = [y[(x >= left) & (x <= right)]]
    for side in (left, right):
        before = np.flatnonzero((x[:-1] - side) * (x[1:] - side) < 0)
        heights.append(y[before] + (y[before + 1] - y[before]) * (side - x[before]) / (x[before + 1] - x[before]))
    return max(1.0, np.nanmax(np.concatenate([[0.0], *heights])) / (box.y0 - _GAP))
