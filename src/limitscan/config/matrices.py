"""The forms in which a covariance or correlation matrix is written."""

from typing import Annotated, Any, TypeAlias

from limitscan.config.base import Name, ReadBy
from limitscan.config.values import Numbers, RootValue, TableFile, TableValue, read_numbers


class SquareTable(TableFile):
    """A matrix as a table with a row and a column for each bin."""


class PairTable(TableValue):
    """A matrix as a table with a row for each pair of bins, as in HEPData. One triangle is enough."""

    bins: tuple[Name, Name]
    """The two columns that name the pair of bins."""


AnyMatrix: TypeAlias = tuple[Numbers, ...] | SquareTable | PairTable | RootValue


def _read_matrix(given: Any) -> AnyMatrix:
    if isinstance(given, dict) and "table" in given:
        return (PairTable if given.keys() & {"column", "bins"} else SquareTable).model_validate(given)
    if isinstance(given, dict) and "root" in given:
        return RootValue.model_validate(given)
    if not (isinstance(given, list) and given and all(isinstance(row, list) for row in given)):
        raise ValueError("give a list of rows, such as [[4, 1], [1, 9]], a table or a ROOT histogram")
    for position, row in enumerate(given, 1):
        if len(row) != len(given):
            raise ValueError(f"row {position} has {len(row)} numbers, but there are {len(given)} rows")
    return tuple(map(read_numbers, given))


Matrix = Annotated[
    AnyMatrix,
    ReadBy(_read_matrix, list[list[float]] | SquareTable | PairTable | RootValue),
]
