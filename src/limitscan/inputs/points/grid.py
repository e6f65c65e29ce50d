"""A scan's points: their order, how coordinates from different files are matched, and how they are spelt."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from math import isclose, isfinite
from typing import Any, TypeAlias

from limitscan.config.document import NUMBER
from limitscan.config.points import Listing, check_count
from limitscan.errors import InputError

Coordinate: TypeAlias = float | str
Point: TypeAlias = Mapping[str, Coordinate]
Key: TypeAlias = tuple[Coordinate, ...]

PLACEHOLDER = re.compile(r"\{([^{}:/]+)(?::([^{}/]{0,8}))?\}")
_NOISE = 1e-13  # what arithmetic does to a number, as in 0.1 + 0.2
_PRINTED = 1e-9  # what printing ten digits does
_NEAR = 1e-3  # of the way to the next value
_P_FOR_POINT = re.compile(r"-?[0-9]+p[0-9]+")


def as_number(written: Any) -> float | None:
    """Return the number that a coordinate stands for, if any. As is usual in file names, 62p5 is 62.5."""
    if isinstance(written, str):
        written = written.replace("p", ".") if "p" in written and _P_FOR_POINT.fullmatch(written) else written
        if not NUMBER.fullmatch(written):
            return None
    number = float(written)
    return number + 0.0 if isfinite(number) else None  # adding 0 turns -0 into 0


class Axis:
    """The distinct values of one coordinate. Numbers that agree to 13 digits are one value."""

    def __init__(self, name: str, written: Iterable[str]) -> None:
        numbers = {text: as_number(text) for text in dict.fromkeys(written)}
        texts = [text for text, number in numbers.items() if number is None]
        if 0 < len(texts) < sum(1 for text in numbers if NUMBER.fullmatch(text)):
            raise InputError(
                f"points: {name} has both numbers and text, such as {texts[0]!r}. Correct that value or, "
                "if it comes from a file's name, list the points."
            )
        self.is_numeric = not texts
        self.spellings: dict[Coordinate, str] = {text: text for text in numbers} if texts else {}
        self._sorted: list[float] = []
        self._found: dict[Any, Coordinate | None] = {text: text for text in numbers} if texts else {}
        for text in () if texts else sorted(numbers, key=lambda text: numbers[text] or 0.0):
            number = numbers[text] or 0.0
            if not (self._sorted and isclose(number, self._sorted[-1], rel_tol=_NOISE)):
                self._sorted.append(number)
                self.spellings[number] = text
            self._found[text] = self._sorted[-1]

    def find(self, written: Any) -> Coordinate | None:
        """Return the axis' own value for a number or text, or None if it has no such value."""
        if written not in self._found:
            self._found[written] = self._search(written)
        return self._found[written]

    def _search(self, written: Any) -> Coordinate | None:
        if not self.is_numeric:
            alike = [text for text in self.spellings if str(text).casefold() == str(written).casefold()]
            return alike[0] if len(alike) == 1 else None
        number = as_number(written)
        if number is None:
            return None
        position = bisect_left(self._sorted, number)
        nearest, *others = sorted(self._sorted[max(position - 2, 0) : position + 2], key=lambda v: abs(v - number))
        if isclose(nearest, number, rel_tol=_NOISE):
            return nearest
        # A file may have fewer digits than the scan. But two whole numbers are not one, nor is a number between two.
        is_between = any(abs(nearest - number) > _NEAR * abs(nearest - other) for other in others)
        is_other = is_between or (nearest.is_integer() and number.is_integer() and abs(number) < 2**53)
        return nearest if isclose(nearest, number, rel_tol=_PRINTED) and not is_other else None

    def find_all(self, written: Sequence[str]) -> list[Coordinate | None]:
        """Return the value for each. Of different numbers that are all close to one value, only the closest is it."""
        found = {text: self.find(text) for text in dict.fromkeys(written)}
        if self.is_numeric:
            errors = {t: abs((as_number(t) or 0.0) - float(value)) for t, value in found.items() if value is not None}
            least: dict[Any, float] = {}
            for text in sorted(errors, key=errors.__getitem__):
                value = found[text]
                if errors[text] > least.setdefault(value, errors[text]) + _NOISE * abs(float(value or 0)):
                    found[text] = None
        return [found[text] for text in written]


class Grid:
    """Distinct points, sorted by their coordinates."""

    def __init__(self, listing: Listing) -> None:
        check_count(len(listing.rows))
        self.axes = {name: Axis(name, (row[i] for row in listing.rows)) for i, name in enumerate(listing.axes)}
        keys = sorted(dict.fromkeys(key for key in self.keys(listing) if key is not None))
        self.points: list[dict[str, Coordinate]] = [dict(zip(listing.axes, key, strict=True)) for key in keys]
        self.added: list[int] = []  # the positions of the points that refinement has added

    @cached_property
    def mass_axis(self) -> str | None:
        """The axis that a peak follows and a signal is interpolated along, unless told: `mass`, or the only one."""
        numeric = [name for name, axis in self.axes.items() if axis.is_numeric]
        return "mass" if "mass" in numeric else numeric[0] if len(numeric) == 1 else None

    def with_axis(self, name: str, written: Iterable[str]) -> "Grid":
        """Return a grid to look up values in, in which one axis has other coordinates. It lists one point only."""
        grid = copy(self)
        grid.axes = self.axes | {name: Axis(name, written)}
        grid.points = [self.points[0] | {name: next(iter(grid.axes[name].spellings))}]
        return grid

    def keys(self, listing: Listing) -> list[Key | None]:
        """Return each row in this grid's own coordinates, or None where one of them is not on its axis."""
        columns = [self.axes[name].find_all([row[i] for row in listing.rows]) for i, name in enumerate(listing.axes)]
        keys: Iterable[Any] = zip(*columns, strict=True) if columns else [()] * len(listing.rows)
        return [None if None in key else key for key in keys]

    def positions(self, listing: Listing) -> dict[Key, list[int]]:
        """Return, for each key, the positions of the rows that have it."""
        found: dict[Key, list[int]] = {}
        for position, key in enumerate(self.keys(listing)):
            if key is not None:
                found.setdefault(key, []).append(position)
        return found

    def spelling(self, axis: str, value: Coordinate) -> str:
        """Return a coordinate as the user wrote it."""
        return self.axes[axis].spellings[value]

    def describe(self, point: Point, axes: Sequence[str] | None = None) -> str:
        """Return a point for a message, as in `mass 750`."""
        return ", ".join(f"{axis} {self.spelling(axis, point[axis])}" for axis in axes or point) or "the only point"

    def axes_in(self, template: str) -> tuple[str, ...]:
        """Return the axes that stand in braces in a path or name."""
        return tuple(dict.fromkeys(name for name, _ in PLACEHOLDER.findall(template) if name in self.axes))

    def fill(self, template: str, point: Point) -> str:
        """Return a path or name with `{mass}` or `{mass:.3f}` replaced. Other braces stay."""

        def replacement(match: re.Match[str]) -> str:
            axis, form = match.groups()
            if axis not in self.axes:
                return match.group()
            value = point[axis]
            if not form:
                return self.spelling(axis, value)
            try:
                is_whole = form.endswith("d") and isinstance(value, float) and value.is_integer()
                return format(int(value) if is_whole else value, form)
            except ValueError:
                raise InputError(f"{template}: {match.group()} cannot format {value}. Try {{{axis}:.3f}}.") from None

        return PLACEHOLDER.sub(replacement, template)
