"""Covariance and correlation matrices, read and checked."""

import numpy as np

from limitscan.config.matrices import AnyMatrix, PairTable, SquareTable
from limitscan.config.values import RootValue, TableValue
from limitscan.errors import InputError, located
from limitscan.inputs.grid import as_number
from limitscan.inputs.reader import Context
from limitscan.inputs.root import open_root
from limitscan.inputs.table_formats import read_table
from limitscan.inputs.table_values import numbers_in
from limitscan.inputs.tables import Table, selected_rows
from limitscan.model.spec import Array

MAX_SIZE = 2000
_ROUNDING = 1e-3  # of a correlation: published matrices have three or four digits


def _titles_of_bins(table: Table, rows: list[int], given: SquareTable) -> tuple[list[str], list[int]]:
    """Return the titles of the matrix's columns, and its rows in that order. A column may name the rows."""
    for column, title in enumerate(table.header):
        by_name = {table.rows[row][column]: row for row in rows}
        titles = [other for other in table.header if other in by_name and other != title]
        if len(titles) == len(rows) == len(by_name):
            return titles, [by_name[name] for name in titles]
    extra = len(table.header) - len(rows)
    if not 0 <= extra <= 1 + len(given.where):
        raise InputError(
            f"{table.label} has {len(rows)} rows under its header but {len(table.header)} columns: it is not square. "
            "If it has a row for each pair of bins, name its `column` of numbers and its two columns of `bins`."
        )
    return table.header[extra:], rows


def _square(table: Table, given: SquareTable) -> Array:
    titles, rows = _titles_of_bins(table, selected_rows(table, given.where), given)
    return np.array([numbers_in(table, rows, TableValue(table=given.table, column=title))[0] for title in titles]).T


def _pairs(table: Table, given: PairTable) -> Array:
    """Return the matrix of a table that may hold one triangle only. Bins go by number, or else as they first come."""
    rows = selected_rows(table, given.where)
    first, second = ([table.cell(row, table.column(title)) for row in rows] for title in given.bins)
    numbers = {name: as_number(name) for pair in zip(first, second, strict=True) for name in pair}
    keys = {name: name if None in numbers.values() else number for name, number in numbers.items()}
    ordered = list(dict.fromkeys(keys.values())) if None in numbers.values() else sorted(set(numbers.values()))  # type: ignore[type-var]
    if len(ordered) > MAX_SIZE:
        raise InputError(f"{table.label} has more bins than the limit of {MAX_SIZE:,}. Merge bins.")
    index = {key: position for position, key in enumerate(ordered)}
    matrix = np.full((len(ordered), len(ordered)), np.nan)
    for row, one, other, number in zip(rows, first, second, numbers_in(table, rows, given)[0], strict=True):
        cell = index[keys[one]], index[keys[other]]
        if not np.isnan(matrix[cell]):
            raise InputError(f"{table.label}, line {table.lines[row]}: the bins {one} and {other} come twice.")
        matrix[cell] = number
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    for one, other in np.argwhere(np.isnan(matrix)):
        raise InputError(f"{table.label} has no row for the bins {ordered[one]} and {ordered[other]}. Add one.")
    return matrix


def _as_written(given: AnyMatrix, context: Context) -> Array:
    sources = context.sources
    match given:
        case RootValue():
            return open_root(sources.path(given.root), sources).matrix(given.histogram) * given.scale
        case PairTable():
            return _pairs(read_table(sources.path(given.table), given, sources, given.column), given)
        case SquareTable():
            return _square(read_table(sources.path(given.table), given, sources), given)
    return np.array([row.numbers for row in given])


def read_covariance(given: AnyMatrix, where: str, context: Context) -> tuple[Array, Array]:
    """Return the standard deviations, and the correlations of the bins in which those are not 0."""
    with located(where):
        matrix = _as_written(given, context)
        if len(matrix) > MAX_SIZE:
            raise InputError(f"it has more bins than the limit of {MAX_SIZE:,}. Merge bins.")
        if matrix.diagonal().min() < 0:
            raise InputError(f"entry {matrix.diagonal().argmin() + 1} of the diagonal is negative. Give variances.")
        sigmas = np.sqrt(matrix.diagonal())
        units = np.where(sigmas > 0, sigmas, 1e-30)
        correlation = matrix / np.outer(units, units)
        for row, column in np.argwhere(np.abs(correlation - correlation.T) > _ROUNDING):
            raise InputError(
                f"it is not symmetric: row {row + 1}, column {column + 1} is {matrix[row, column]:g}, "
                f"but row {column + 1}, column {row + 1} is {matrix[column, row]:g}. Give the whole matrix."
            )
        if np.linalg.eigvalsh(correlation)[0] < -_ROUNDING * np.sqrt(len(matrix)):
            raise InputError("it gives some combination of the bins a negative variance. Check its signs and digits.")
    return sigmas, (correlation + correlation.T) / 2


def independent_shifts(sigmas: Array, correlation: Array) -> Array:
    """Return shifts of the bins, one a row, that have this covariance when each is scaled by a unit Gaussian."""
    variances, directions = np.linalg.eigh(correlation)
    kept = np.flatnonzero(variances > 1e-10)[::-1]
    shifts = (directions[:, kept] * np.sqrt(variances[kept])).T
    return shifts * np.sign(shifts[np.arange(len(kept)), np.abs(shifts).argmax(axis=1)])[:, None] * sigmas
