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
    intercept: FiniteFloat = 0.0
    label: str = "Kinematic limit"


class Earlier(TableFile):
    """An earlier result to draw beside this one: columns of a table, times `x_scale` and `scale`.

    It is a curve, a band from `y` to `y_high`, or a curve with the area on one side filled.
    """

    x: Name = "1"
    y: Name = "2"
    y_high: Name | None = None
    x_scale: FiniteFloat = 1.0
    scale: FiniteFloat = 1.0
    fill: Literal["above", "below", "inside"] | None = None


class View(_Section):
    """Limits along `x`, or exclusion contours in the plane of `x` and `y`."""

    x: str
    y: str | None = None
    where: Coordinates = {}
    log: Annotated[tuple[str, ...], _listed] | None = None
    name: str | None = None
    combination: str | None = None
    method: str | None = None
    overlay: str | None = None
    earlier: Annotated[tuple[str, ...], _listed] | None = None
    boundary: Boundary | None = None
    limits_in: Literal["quantity", "mu"] = "quantity"
    limit_scale: Literal["auto", "log", "linear"] = "auto"
    x_range: tuple[FiniteFloat, FiniteFloat] | None = None
    y_range: tuple[FiniteFloat, FiniteFloat] | None = None
    colour_range: tuple[PositiveFloat, PositiveFloat] | None = None
    show_points: bool | None = None
    slices: PositiveInt | Literal["all"] = 12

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
    """Which name of a confidence region runs along `x`, and which have a logarithmic scale."""

    x: str | None = None
    log: Annotated[tuple[str, ...], _listed] | None = None

    def check(self, names: Collection[str]) -> None:
        for key, name in (("x", self.x), *(("log", name) for name in self.log or ())):
            _check_name(f"figures.regions.{key}", name, names)


class Process(_Section):
    """Processes that figures show as one. Without `of`, it is the process of this entry's name."""

    of: Annotated[tuple[str, ...], _listed] = ()
    colour: str | None = None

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
    """The figures and the tables of yields."""

    channels: Annotated[tuple[str, ...], _listed] = ("*",)
    fits: Annotated[tuple[Literal["prefit", "background", "best"], ...], _listed] | None = None
    processes: dict[str, Annotated[Process, BeforeValidator(_as_process)]] = {}
    per_bin_width: bool = False
    panels: Annotated[tuple[Literal["ratio", "pull"], ...], _listed] = ()
    scale: Literal["auto", "log", "linear"] = "auto"


class Figures(_Section):
    experiment: Annotated[Name, _respelt] | None = None
    status: str = ""
    process: str = ""
    luminosity: FiniteFloat | str | None = None  # a number is in fb⁻¹
    energy: FiniteFloat | str | None = None  # a number is in TeV
    labels: dict[str, str] = {}
    formats: Annotated[tuple[Literal["pdf", "png", "svg"], ...], _listed] = ("pdf", "png")
    views: Annotated[tuple[View, ...], _listed] | None = None
    points: Annotated[tuple[Coordinates, ...], _listed] | None = None
    earlier: dict[str, Earlier] = {}
    fit_plots: FitPlots = Field(default_factory=FitPlots)
    diagnosed: Annotated[tuple[str, ...], _listed] | None = None
    regions: RegionView = Field(default_factory=RegionView)
    hide: Annotated[tuple[Curve, ...], _listed] = ()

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
