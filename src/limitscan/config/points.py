"""The ways of listing a scan's points."""

import re
from decimal import Decimal
from itertools import product
from math import isfinite, prod
from typing import Annotated, Any, NamedTuple, Self, TypeAlias

from pydantic import Field, model_validator

from limitscan.config.base import ReadBy, Section, validate
from limitscan.config.caps import MAX_POINTS
from limitscan.config.document import check_commas, spelling
from limitscan.config.values import TableFile, read_number
from limitscan.errors import InputError

_SEVERAL_NUMBERS = re.compile(r"[0-9.]*[0-9](?:[ :;]|\.\.)[0-9 :;.]+")


class Listing(NamedTuple):
    """Points, with each coordinate as it was written."""

    axes: tuple[str, ...]
    rows: list[tuple[str, ...]]


def check_count(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"more points than the limit of {MAX_POINTS:,}. Take larger steps, or split the scan.")


class Range(Section):
    """Evenly spaced values. Give either `step` or `count`."""

    start: float = Field(alias="from")
    """The first value."""
    to: float
    """The last value. With `step`, it is included if a step lands on it."""
    step: Annotated[float, Field(gt=0)] | None = None
    """The distance between neighbouring values."""
    count: Annotated[int, Field(ge=2)] | None = None
    """The number of values, both ends included."""
    log: bool = False
    """Whether to space them evenly in the logarithm. That needs `count`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.step is None) == (self.count is None):
            raise ValueError("give either step or count")
        if self.to < self.start:
            raise ValueError("`to` is below `from`. Swap them")
        if self.log and (self.count is None or self.start <= 0):
            raise ValueError("a logarithmic range needs count, and `from` above 0")
        if 1 < self.length() <= MAX_POINTS and 0 < (self.to - self.start) / self.length() < 1e-12 * max(
            -self.start, self.to
        ):
            raise ValueError("the values would differ only beyond their 12th digit. Scan their distance from `from`")
        return self

    def length(self) -> int:
        start, to, step = (Decimal(repr(x)) for x in (self.start, self.to, self.step or 1))
        return self.count or int((to - start) / step + Decimal("1e-9")) + 1

    def spellings(self) -> list[str]:
        """Return the values, made in decimal so that steps of 0.1 give 0.3 and not 0.30000000000000004."""
        start, to, length = Decimal(repr(self.start)), Decimal(repr(self.to)), self.length()
        if self.log:
            ratio = (to / start) ** (Decimal(1) / (length - 1))
            values = [start * ratio**index for index in range(length)]
        else:
            step = Decimal(repr(self.step)) if self.step else (to - start) / (length - 1)
            values = [start + step * index for index in range(length)]
        return [f"{float(value):.15g}" for value in values]


def _read_fraction(given: Any) -> float:
    number, is_percentage = read_number(given)
    if not 1e-6 <= number <= 0.25:
        raise ValueError("give a share of the axis from 0.0001% to 25%" + ("" if is_percentage else ", such as 0.5%"))
    return number


class Refine(Section):
    """Adds points to the scan until the edges of what is excluded are known."""

    tolerance: Annotated[float, ReadBy(_read_fraction, float | str)] = 0.005
    """How closely each edge should be known, as a share of its axis, such as `0.5%`."""
    max_points: Annotated[int, Field(ge=2, le=MAX_POINTS)] = 200
    """The most points that the scan may grow to."""


def _coordinate(axis: str, given: Any) -> str:
    if given is None or isinstance(given, list | dict) or (isinstance(given, float) and not isfinite(given)):
        raise ValueError(f"each value of {axis} must be one finite number or one name")
    if isinstance(given, str) and _SEVERAL_NUMBERS.fullmatch(given):
        raise ValueError(f"{axis} is {given!r}. Write a list, [500, 750], or a range, {{from: 500, to: 900, step: 50}}")
    return spelling(given)


def axis_values(axis: str, given: Any) -> list[str] | Range:
    if isinstance(given, dict):
        return validate(Range, given, axis)
    if isinstance(given, str) and "," in given:
        raise ValueError(f"put the values of {axis} in brackets, and write decimals with a point: [500, 750.5]")
    check_commas(given)
    return [_coordinate(axis, item) for item in (given if isinstance(given, list) else [given])]


def _read_points(given: Any) -> Listing | TableFile:
    if isinstance(given, dict) and isinstance(given.get("table"), str):
        return TableFile.model_validate(given)
    if isinstance(given, dict) and given and not {"from", "to"} <= given.keys():
        axes = {axis: axis_values(axis, values) for axis, values in given.items()}
        check_count(prod(axis.length() if isinstance(axis, Range) else len(axis) or 1 for axis in axes.values()))
        spellings = (axis.spellings() if isinstance(axis, Range) else axis for axis in axes.values())
        listing = Listing(tuple(axes), list(product(*spellings)))
    elif isinstance(given, list) and given and all(isinstance(point, dict) for point in given):
        for position, point in enumerate(given, 1):
            if point.keys() != given[0].keys():
                raise ValueError(f"point {position} has {', '.join(point)}, but the first has {', '.join(given[0])}")
        listing = Listing(tuple(given[0]), [tuple(_coordinate(axis, p[axis]) for axis in given[0]) for p in given])
    else:
        raise ValueError("name the axis, as in {mass: [500, 750]}, [{m1: 600, m2: 250}] or {table: grid.csv}")
    if not listing.rows:
        raise ValueError("an axis has no values. Give it at least one")
    return listing


_Coordinate: TypeAlias = float | str
Points = Annotated[
    Listing | TableFile,
    ReadBy(
        _read_points,
        TableFile | dict[str, _Coordinate | list[_Coordinate] | Range] | list[dict[str, _Coordinate]],
    ),
]
