"""Covariance and correlation matrices, read and checked."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from limitscan.config.caps import MAX_MATRIX_ROWS
from limitscan.config.matrices import AnyMatrix, PairTable, SquareTable
from limitscan.config.values import RootValue
from limitscan.errors import InputError, located
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.files.root.histograms import open_root
from limitscan.inputs.files.tables.rows import selected_rows
from limitscan.inputs.files.tables.table import Table, fold
from limitscan.inputs.files.tables.values import numbers_in
from limitscan.inputs.points.grid import as_number
from limitscan.model.reproducible import cholesky
from limitscan.model.spec import Array

_ROUNDING = 1e-3  # of a correlation: published matrices have three or four digits


def _check_size(rows: int) -> None:
    if rows > MAX_MATRIX_ROWS:
        raise InputError(f"it has more bins than the limit of {MAX_MATRIX_ROWS:,}. Merge bins.")


def _in_order(table: Table, titles: list[str], row_names: list[str]) -> list[str]:
    """Return the bins in the order that the rows and columns agree on, or else by their numbers."""
    if titles == row_names:
        return titles
    if None in map(as_number, titles):
        raise InputError(f"{table.label} has its rows in another order than its columns. Order both as the bins are.")
    return sorted(titles, key=lambda title: as_number(title) or 0.0)


def _titles_of_bins(table: Table, rows: Sequence[int], given: SquareTable) -> tuple[list[str], Sequence[int]]:
    """Return the titles of the matrix's columns, and its rows in that order. A column may name the rows."""
    for column, title in enumerate(table.header) if len(table.header) > len(rows) else ():
        by_name = {fold(table.texts(column)[row]): row for row in rows}
        titles = [other for other in map(fold, table.header) if other in by_name and other != fold(title)]
        if len(titles) == len(rows) == len(by_name):
            titles = _in_order(table, titles, list(by_name))
            return titles, [by_name[name] for name in titles]
    extra = len(table.header) - len(rows)
    if not 0 <= extra <= 1 + len(given.where):
        raise InputError(
            f"{table.label} has {len(rows)} rows under its header but {len(table.header)} columns: it is not square. "
            "If it has a row for each pair of bins, name its `column` of numbers and its two columns of `bins`."
        )
    return list(map(table.title, range(extra, len(table.header)))), rows


def _square(table: Table, given: SquareTable) -> Array:
    rows = selected_rows(table, given.where)
    _check_size(min(len(rows), len(table.header)))
    titles, rows = _titles_of_bins(table, rows, given)
    return np.array([numbers_in(table, rows, title)[0] for title in titles]).T


def _pairs(table: Table, given: PairTable) -> Array:
    """Return the matrix of a table that may hold one triangle only. Bins go by number, or else as they first come."""
    rows = selected_rows(table, given.where)
    first, second = (table.cells(rows, table.column(title)) for title in given.bins)
    keys: dict[str, Any] = {
        name: as_number(name) for name in dict.fromkeys(chain.from_iterable(zip(first, second, strict=True)))
    }
    if None in keys.values():
        keys = {name: position for position, name in enumerate(keys)}
    names = {key: name for name, key in sorted(keys.items(), key=lambda item: item[1])}
    _check_size(size := len(names))
    position = {key: position for position, key in enumerate(names)}
    one, other = (np.array([position[keys[name]] for name in column]) for column in (first, second))
    for cell in np.flatnonzero(np.bincount(one * size + other) > 1):
        again = np.flatnonzero(one * size + other == cell)[1]
        raise InputError(f"{table.place(rows[again])}: the bins {first[again]} and {second[again]} come twice.")
    matrix = np.full((size, size), np.nan)
    matrix[one, other] = numbers_in(table, rows, given.column)[0]
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    for missing in np.argwhere(np.isnan(matrix)):
        bins = " and ".join(list(names.values())[index] for index in missing)
        raise InputError(f"{table.label} has no row for the bins {bins}. Add one.")
    return matrix


def _as_written(given: AnyMatrix, context: Context) -> Array:
    sources = context.sources
    match given:
        case RootValue():
            return open_root(sources.path(given.root), sources).matrix(given.histogram) * given.scale
        case PairTable():
            return _pairs(context.tables.read(given, given.column), given) * given.scale
        case SquareTable():
            return _square(context.tables.read(given), given)
    return np.array([row.numbers for row in given])


def read_covariance(given: AnyMatrix, where: str, context: Context) -> tuple[Array, Array]:
    """Return the standard deviations, and the correlations of the bins in which those are not 0."""
    with located(where):
        matrix = _as_written(given, context)
        _check_size(len(matrix))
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
    return cholesky(correlation, pivoted=True) * sigmas
