"""The forms in which yields, data and the sizes of uncertainties are written."""

import re
from math import isfinite
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias

from pydantic import Field
from typing_extensions import TypeAliasType

from limitscan.config.base import Label, Name, Names, ReadBy, Section
from limitscan.config.document import NUMBER, Written, spelling
from limitscan.words import suggestion

_PERCENTAGE = re.compile(r"(?:±|\+-|\+/-)?\s*([-+]?)\s*([0-9.eE+-]+)\s*%")


def read_number(given: Any) -> tuple[float, bool]:
    """Return a finite number, and whether it was written as a percentage. `10%` gives 0.1."""
    number, is_percentage = None, False
    if isinstance(given, int | float) and not isinstance(given, bool):
        number = float(given)
    elif isinstance(given, str):
        text = given.strip().replace("−", "-")
        if match := _PERCENTAGE.fullmatch(text):
            text, is_percentage = match[1] + match[2], True
        if NUMBER.fullmatch(text):
            # Shifting the decimal point gives 2.9% the very bits of 0.029.
            digits, _, exponent = text.lower().partition("e")
            number = float(f"{digits}e{int(exponent or 0) - 2}" if is_percentage else text)
    if number is not None and isfinite(number):
        return number, is_percentage
    if given is None:
        raise ValueError("a number is missing. Put a space after each colon, and write decimals with a point")
    if isinstance(given, list | dict):
        raise ValueError("give one number for each bin, in a flat list such as [10.5, 4.2]")
    if re.search(r"[0-9]\s*(?:±|\+/?-)", str(given)):
        raise ValueError(f"write {given!r} as in {{yields: 2.4, uncertainties: {{name: {{sigma: 0.3}}}}}}")
    advice = ". Write decimals with a point, and lists in brackets: [1.5, 2]" if re.search("[, ]", str(given)) else ""
    raise ValueError(f"{spelling(given)!r} is not a finite number{advice}")


class Numbers(NamedTuple):
    """One number a bin, the same at every point."""

    numbers: tuple[float, ...]
    percent: bool = False


class ByAxis(NamedTuple):
    """Numbers for each value of the scan's one axis."""

    entries: dict[str, tuple[float, ...]]
    percent: bool


class TableFile(Section):
    """A table in a text, parquet or HEPData file."""

    table: Name
    """The file, relative to the config."""
    where: dict[str, Label] = {}
    """Keeps only the rows that have these values, as in `{channel: ee}`."""
    axes: dict[str, Name] = {}
    """For an axis of the scan, the column that holds it, as in `{mass: "m [GeV]"}`. By default, the column of its
    name."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. It is needed only if the file leaves it unclear."""
    header: bool | None = None
    """Whether the first row holds titles. It is needed only if the file leaves it unclear."""

    def in_file(self, name: str) -> Self:
        return self.model_copy(update={"table": name})


class TableValue(TableFile):
    """Numbers from a column of a table, with one row for each bin. Columns named after axes pick each point's rows."""

    column: Name
    """The column, by title or by number from 1."""
    scale: float = 1.0
    """A factor on the numbers, to change their unit."""


class RootValue(Section):
    """Numbers from a histogram in a ROOT file, without underflow and overflow."""

    root: Name
    """The file, relative to the config. `{mass}` stands for that coordinate of the point."""
    histogram: Name
    """The histogram's path in the file, which may hold `{mass}` too."""
    scale: float = 1.0
    """A factor on the numbers, to change their unit."""


class ArrayValue(Section):
    """Numbers from an array in a `.npy`, `.npz` or HDF5 file."""

    array: Name
    """The file, relative to the config. `{mass}` stands for that coordinate of the point."""
    name: Name | None = None
    """The array's name, if the file holds several."""
    scale: float = 1.0
    """A factor on the numbers, to change their unit."""


class FormulaValue(Section):
    """One number that is computed from the point's coordinates."""

    formula: Name
    """The formula, such as `40 * exp(-mass / 400)`."""


class PythonValue(Section):
    """Numbers that a Python function of yours returns."""

    python: Name
    """The Python file, relative to the config. It is run with your rights."""
    function: Name
    """The function's name. It gets the coordinates that it names as keywords."""
    depends: Names | None = None
    """All other files that it reads. With this list, even an empty one, it is called only after a change, and not on
    every run."""


AnyValue: TypeAlias = Numbers | ByAxis | TableValue | RootValue | ArrayValue | FormulaValue | PythonValue
VALUE_KEYS: dict[str, type[TableValue | RootValue | ArrayValue | FormulaValue | PythonValue]] = {
    "table": TableValue,
    "column": TableValue,
    "root": RootValue,
    "histogram": RootValue,
    "array": ArrayValue,
    "formula": FormulaValue,
    "python": PythonValue,
}


def has_volatile_function(section: Any) -> bool:
    """Return whether a config, as written, calls a function without saying what it `depends` on."""
    if isinstance(section, dict) and {"python", "function"} <= section.keys():
        return section.get("depends") is None
    parts = section.values() if isinstance(section, dict) else section if isinstance(section, list) else ()
    return any(has_volatile_function(part) for part in parts if isinstance(part, dict | list))


def _one_unit(flags: list[bool]) -> bool:
    if any(flags) != all(flags):
        raise ValueError("mixes percentages and plain numbers. Write all of them one way")
    return flags[0]


def read_numbers(given: Any) -> Numbers:
    if not isinstance(given, list):
        number, percent = read_number(given)
        return Numbers((number,), percent)
    if not given:
        raise ValueError("is an empty list. Give one number for each bin")
    if set(map(type, given)) <= {Written, float, int} and isfinite(sum(given)):
        return Numbers(tuple(map(float, given)))
    read = []
    for position, item in enumerate(given, 1):
        try:
            read.append(read_number(item))
        except ValueError as error:
            raise ValueError(f"bin {position}: {error}") from None
    return Numbers(tuple(number for number, _ in read), _one_unit([percent for _, percent in read]))


def _by_axis(given: dict[str, Any]) -> ByAxis:
    read = {}
    for coordinate, item in given.items():
        try:
            read[coordinate] = read_numbers(item)
        except ValueError as error:
            if NUMBER.fullmatch(coordinate) or ":" in coordinate:
                raise ValueError(f"at {coordinate.partition(':')[0]}: {error}") from None
            known = [*VALUE_KEYS, "function", "yields", "uncertainties", "mc_errors"]
            raise ValueError(f"at {coordinate}: {error}. Or is it a key? {suggestion(coordinate, known)}") from None
    if not read:
        raise ValueError("is empty. Give a number, a list, numbers by mass, or a table")
    return ByAxis({key: item.numbers for key, item in read.items()}, _one_unit([n.percent for n in read.values()]))


def read_value(given: Any) -> AnyValue:
    """Return the form of value that `given` is written in."""
    if not isinstance(given, dict):
        return read_numbers(given)
    for key, section in VALUE_KEYS.items():
        if key in given:
            return section.model_validate(given)
    return _by_axis(given)


Bins: TypeAlias = float | Annotated[list[float], Field(min_length=1)]
ValueAsWritten = TypeAliasType(
    "ValueAsWritten", Bins | dict[str, Bins] | TableValue | RootValue | ArrayValue | FormulaValue | PythonValue
)
Value = Annotated[AnyValue, ReadBy(read_value, ValueAsWritten)]
