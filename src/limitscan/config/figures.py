"""The `figures` section: how results are shown. Nothing here changes a result."""

from collections.abc import Collection, Mapping, Sequence
from math import isclose
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, ConfigDict, Field, FiniteFloat, PositiveFloat, PositiveInt, field_validator

from limitscan.config.base import Name, Section
from limitscan.config.values import TableFile
from limitscan.errors import InputError

Columns: TypeAlias = Mapping[str, Sequence[Any]]  # each axis and derived coordinate, with its value at each point
Coordinates: TypeAlias = dict[str, FiniteFloat | str]

Curve: TypeAlias = Literal[
    "observed", "expected", "inner_band", "outer_band", "sensitivity", "unconstrained", "allowed", "theories",
    "calculators",
]  # fmt: skip

_EXPERIMENTS = {"atlas": "ATLAS", "cms": "CMS", "lhcb": "LHCb"}
_listed = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)
_respelt = BeforeValidator(lambda value: _EXPERIMENTS.get(str(value).lower(), value))


class _Section(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Boundary(_Section):
    """A kinematic boundary: the line y = slope × x + intercept."""

    slope: FiniteFloat = 1.0
    """The slope of the line."""
    intercept: FiniteFloat = 0.0
    """The line's y at x = 0."""
    label: str = "Kinematic limit"
    """The text that names the line."""


class Earlier(TableFile):
    """An earlier result to draw beside yours, from a table: a limit curve, a band or a contour."""

    x: Name = "1"
    """The column of the horizontal coordinate, by title or by number from 1."""
    y: Name = "2"
    """The column of the vertical coordinate, by title or by number from 1."""
    y_high: Name | None = None
    """A further column. The result is then the filled band from `y` up to it."""
    x_scale: FiniteFloat = 1.0
    """A factor on x, to change its unit."""
    scale: FiniteFloat = 1.0
    """A factor on y, to change its unit."""
    fill: Literal["above", "below", "inside"] | None = None
    """Which side of the curve to shade. `inside` is for a closed curve."""


class View(_Section):
    """One figure of limits along `x`, or of exclusion contours in the plane of `x` and `y`."""

    x: str
    """The axis or derived coordinate that runs horizontally."""
    y: str | None = None
    """The one that runs vertically. With it, the view is a plane with contours."""
    where: Coordinates = {}
    """The values at which other coordinates are held. Each value of an axis that is left open gets its own figure."""
    log: Annotated[tuple[str, ...], _listed] | None = None
    """The coordinates to draw and interpolate in the logarithm. By default, those that are spaced that way."""
    name: str | None = None
    """Stands for the view in file names and tables. By default it is made of the view's coordinates."""
    combination: str | None = None
    """Draws only this combination. By default each gets a figure."""
    method: str | None = None
    """Draws only the method with this label. By default each gets a figure."""
    overlay: str | None = None
    """Puts several curves in one figure: one for each `combination`, each `method`, or each value of the axis named."""
    earlier: Annotated[tuple[str, ...], _listed] | None = None
    """The labels of the earlier results to show. By default the first view shows all."""
    boundary: Boundary | None = None
    """A kinematic boundary to draw in a plane."""
    limits_in: Literal["quantity", "mu"] = "quantity"
    """Whether to show limits in the config's `quantity`, if it has one, or on `mu`."""
    limit_scale: Literal["auto", "log", "linear"] = "auto"
    """The scale of the limits' axis. `auto` chooses by their spread."""
    x_range: tuple[FiniteFloat, FiniteFloat] | None = None
    """The ends of the horizontal axis. By default it holds all that is drawn."""
    y_range: tuple[FiniteFloat, FiniteFloat] | None = None
    """The ends of the vertical axis. By default it holds all that is drawn."""
    colour_range: tuple[PositiveFloat, PositiveFloat] | None = None
    """The limits at the two ends of a map's colour scale. By default it spans them all."""
    show_points: bool | None = None
    """Whether a plane shows the scan's points, their calculators and its edge. By default only without an
    `experiment`."""
    slices: PositiveInt | Literal["all"] = 12
    """The most figures to draw for the axes that `where` leaves open, evenly spread, or `all`."""

    @field_validator("x_range", "y_range", "colour_range")
    @classmethod
    def _rising(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and not ends[0] < ends[1]:
            raise ValueError("give the lower end and then the upper, such as [500, 3000]")
        return ends

    @property
    def drawn(self) -> list[str]:
        return [self.x] if self.y is None else [self.x, self.y]


class RegionView(_Section):
    """How confidence regions are drawn."""

    x: str | None = None
    """The parameter on the horizontal axis."""
    log: Annotated[tuple[str, ...], _listed] | None = None
    """The parameters that get a logarithmic scale."""

    def check(self, names: Collection[str]) -> None:
        for key, name in (("x", self.x), *(("log", name) for name in self.log or ())):
            _check_name(f"figures.regions.{key}", name, names)


class Process(_Section):
    """A group of processes that fit plots and tables of yields show as one."""

    of: Annotated[tuple[str, ...], _listed] = ()
    """The processes, by name or wildcard. By default, the one that has this entry's name."""
    colour: str | None = None
    """A colour's name, such as `orange`, or its code in quotes, such as `'#3f90da'`."""

    @field_validator("colour", mode="before")
    @classmethod
    def _is_a_colour(cls, colour: Any) -> Any:
        from matplotlib.colors import is_color_like  # slow to import, and few configs need it

        if colour is not None and not (isinstance(colour, str) and is_color_like(colour)):
            raise ValueError("write a name such as orange, or a code in quotes, such as '#3f90da'")
        return colour


def _as_process(given: Any) -> Any:
    return given if isinstance(given, dict | Process) else {"of": given}


class FitPlots(_Section):
    """The pre-fit and post-fit plots of the method `diagnostics`, and its tables of yields."""

    channels: Annotated[tuple[str, ...], _listed] = ("*",)
    """The channels to draw, by name or wildcard."""
    fits: Annotated[tuple[Literal["prefit", "background", "best"], ...], _listed] | None = None
    """Which predictions to draw: before the fit, after the fit without signal (`background`), or after the one with
    μ free (`best`). By default the first two, with `best` for the second if there is a signal of 3σ."""
    processes: dict[str, Annotated[Process, BeforeValidator(_as_process)]] = {}
    """Groups of processes by label, from the top of the stack down. By default the largest are shown, and the rest
    as one."""
    per_bin_width: bool = False
    """Whether to divide each bin's events by its width."""
    panels: Annotated[tuple[Literal["ratio", "pull"], ...], _listed] = ()
    """What to draw below the stack. By default the ratio, and in a summary plot the pulls too."""
    scale: Literal["auto", "log", "linear"] = "auto"
    """The scale of the events' axis. `auto` chooses by their spread."""


class Figures(_Section):
    """How results are drawn. Changing anything here redraws the figures and refits nothing."""

    experiment: Annotated[Name, _respelt] | None = None
    """The name printed on each figure. `ATLAS`, `CMS` and `LHCb` also get their own style."""
    status: str = ""
    """The word after the experiment's name, such as `Preliminary`."""
    process: str = ""
    """A line above the legend, such as the signal's production and decay."""
    luminosity: FiniteFloat | str | None = None
    """The integrated luminosity: a number in fb⁻¹, or text with its own unit."""
    energy: FiniteFloat | str | None = None
    """The collision energy: a number in TeV, or text with its own unit."""
    labels: dict[str, str] = {}
    """What to print in place of a name: that of an axis, combination, method, theory, parameter, process or channel.
    Formulas go between dollar signs, and a unit in brackets at the end."""
    formats: Annotated[tuple[Literal["pdf", "png", "svg"], ...], _listed] = ("pdf", "png")
    """The file formats in which each figure is written."""
    views: Annotated[tuple[View, ...], _listed] | None = None
    """The limit curves and planes to draw. By default they suit the scan's axes, and `[]` draws none."""
    points: Annotated[tuple[Coordinates, ...], _listed] | None = None
    """The points that get figures of their own, such as CLs against μ. By default one, at the edge of the expected
    exclusion."""
    earlier: dict[str, Earlier] = {}
    """Earlier results to draw beside yours, by their label in the legend."""
    fit_plots: FitPlots = Field(default_factory=FitPlots)
    """How pre-fit and post-fit plots are drawn."""
    diagnosed: Annotated[tuple[str, ...], _listed] | None = None
    """The combinations whose fit diagnostics are drawn. By default all, or the main one if there are more than four
    results."""
    regions: RegionView = Field(default_factory=RegionView)
    """How confidence regions are drawn."""
    hide: Annotated[tuple[Curve, ...], _listed] = ()
    """The curves and bands to leave out of limits, overlays and contours."""

    def check(
        self, columns: Columns, axes: Sequence[str], combinations: Collection[str], methods: Collection[str]
    ) -> None:
        """Raise `InputError` unless the scan has everything that these settings name."""
        for index, point in enumerate(self.points or ()):
            _select(f"figures.points[{index}]", point, columns)
        for name in self.diagnosed or ():
            _check_name("figures.diagnosed", name, combinations)
        for index, view in enumerate(self.views or ()):
            key = f"figures.views[{index}]"
            _check_coordinates(key, view, columns)
            _check_name(f"{key}.combination", view.combination, combinations)
            _check_name(f"{key}.method", view.method, methods)
            free_axes = [axis for axis in axes if axis not in view.drawn]
            _check_name(f"{key}.overlay", view.overlay, ["combination", "method", *free_axes])
            for label in view.earlier or ():
                _check_name(f"{key}.earlier", label, self.earlier)


def matching_points(wanted: Coordinates, columns: Columns) -> list[int]:
    """Return the positions of the points that have the wanted coordinates."""
    points = list(range(len(next(iter(columns.values()), [None]))))
    for name, value in wanted.items():
        column = columns[name]
        points = [point for point in points if _same(column[point], value)]
        if points and not isinstance(value, str) and not isinstance(column[points[0]], str):
            # On a very fine axis, several values are that close.
            least = min(abs(column[point] - value) for point in points) + 1e-13 * abs(value)
            points = [point for point in points if abs(column[point] - value) <= least]
    return points


def _same(have: Any, wanted: float | str) -> bool:
    if have is None or isinstance(have, str) or isinstance(wanted, str):
        return have == (wanted if isinstance(wanted, str) else f"{wanted:g}")
    return isclose(have, wanted, rel_tol=1e-9)


def _check_name(key: str, name: str | None, known: Collection[str]) -> None:
    if name is not None and name not in known:
        raise InputError(f"{key}: there is no {name!r} here. Choose from: {', '.join(known) or 'nothing yet'}.")


def _select(key: str, wanted: Coordinates, columns: Columns) -> list[int]:
    for name in wanted:
        _check_name(key, name, columns)
    points = matching_points(wanted, columns)
    if not points:
        described = ", ".join(f"{name} = {value}" for name, value in wanted.items())
        raise InputError(f"{key}: no point has {described}. `limitscan check` lists the points.")
    return points


def _check_coordinates(key: str, view: View, columns: Columns) -> None:
    _check_name(f"{key}.x", view.x, columns)
    _check_name(f"{key}.y", view.y, [name for name in columns if name != view.x])
    points = _select(f"{key}.where", view.where, columns)
    for name in view.log or ():
        _check_name(f"{key}.log", name, view.drawn)
    for name in view.drawn:
        values = [columns[name][point] for point in points if columns[name][point] is not None]
        is_log = name in (view.log or ())
        if (view.y or is_log) and any(isinstance(value, str) for value in values):
            raise InputError(f"{key}: {name} has text values, which suit only `where`, `overlay` or a plain `x`.")
        if is_log and min(values, default=1) <= 0:
            raise InputError(f"{key}.log: {name} goes down to {min(values):g}. Take it out of `log`.")
