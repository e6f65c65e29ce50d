"""A TH1's contents, errors and edges: straight from its bytes where it is plain, and otherwise from uproot's object.

uproot builds every axis and style object too, which is far slower.
"""

from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.files.root.cursor import DAMAGE, INT, Cursor
from limitscan.model.spec import Array

_AXIS = Struct(">idd")  # fNbins, fXmin, fXmax
_CELLS_BYTES = 4  # fNcells
_STATISTICS_BYTES = 68  # from fBarOffset to fNormFactor
# By the version of TH1, the bytes from fBufferSize to its end, where there is no buffer.
_TAIL_BYTES = {5: 5, 6: 5, 7: 9, 8: 13}
_CAN_EXTEND = 2  # in TAxis::fBits2


class Histogram(NamedTuple):
    """Bin contents and their statistical errors, without underflow and overflow."""

    values: Array
    errors: Array
    edges: Array | None = None
    errors_are_stored: bool = True  # if not, they are the square roots of the contents, as ROOT reports them
    unrolled: tuple[Array, ...] = ()  # the edges of a TH2 or TH3, whose last axis runs fastest through the values

    @property
    def all_edges(self) -> tuple[Array, ...]:
        return self.unrolled if self.edges is None else (self.edges,)


class _Axis(NamedTuple):
    """`uneven` holds the edges, and is empty if the bins are equally wide."""

    n_bins: int
    low: float
    high: float
    uneven: Array

    def edges(self) -> Array:
        if len(self.uneven):
            return self.uneven.astype(float)
        return self.low + (self.high - self.low) / self.n_bins * np.arange(self.n_bins + 1)

    def cells(self, x: Array) -> Any:
        """Return each value's bin as TAxis::FindBin does: 0 is the underflow, and NaN goes to the overflow."""
        if len(self.uneven):
            return np.searchsorted(self.uneven, x, side="right")
        inside = 1 + np.floor(self.n_bins * (x - self.low) / (self.high - self.low))
        return np.where(x < self.low, 0, np.where(x < self.high, inside, self.n_bins + 1)).astype(int)


def _histogram(axis: _Axis, contents: Array, squared_weights: Array) -> Histogram:
    cells = axis.n_bins + 2
    if len(contents) != cells or len(squared_weights) not in (0, cells) or len(axis.uneven) not in (0, cells - 1):
        raise ValueError("arrays that do not match the axis")
    values = contents[1:-1].astype(float)
    errors = np.sqrt(np.abs(squared_weights[1:-1] if len(squared_weights) else values))
    return Histogram(values, errors, axis.edges(), len(squared_weights) > 0)


def _step_over(cursor: Cursor, objects: int) -> None:
    for _ in range(objects):
        if not cursor.step_over():
            raise ValueError("an object without a length")


def _array(cursor: Cursor, dtype: str = ">f8") -> Array:
    """Return a TArray."""
    return cursor.array(dtype, cursor.read(INT))


def unpack_plain(cursor: Cursor, dtype: str) -> Histogram | None:
    """Return a TH1D or one of its siblings, which is a TH1 and then the contents; or None if a byte is unexplained."""
    try:
        cursor.header()
        end_of_th1, version = cursor.header()
        _step_over(cursor, 4)  # TNamed, TAttLine, TAttFill, TAttMarker
        cursor.at += _CELLS_BYTES
        end_of_axis, _ = cursor.header()
        _step_over(cursor, 2)  # TNamed, TAttAxis
        axis = _Axis._make((*cursor.fields(_AXIS), _array(cursor)))
        cursor.at = end_of_axis
        _step_over(cursor, 2)  # the other axes
        cursor.at += _STATISTICS_BYTES
        _, squared_weights, _ = _array(cursor), _array(cursor), cursor.text()  # between fContour and fOption
        _step_over(cursor, 1)  # fFunctions
        tail, cursor.at = end_of_th1 - cursor.at, end_of_th1
        contents = _array(cursor, dtype)
        if tail != _TAIL_BYTES.get(version) or cursor.at != len(cursor.data):
            return None
        return _histogram(axis, contents, squared_weights)
    except DAMAGE:
        return None


def from_uproot(th1: Any) -> Histogram:
    """Return a histogram with the entries that still wait in its buffer, which ROOT adds in TH1::BufferEmpty.

    The buffer holds their number, which is negative once they are added, and then a weight and a value for each.
    """
    x_axis = th1.member("fXaxis")
    n_bins, low, high, uneven = map(x_axis.member, ("fNbins", "fXmin", "fXmax", "fXbins"))
    axis = _Axis(n_bins, low, high, np.array(uneven, float))
    contents, squared_weights = np.array(th1.values(flow=True), float), np.array(th1.member("fSumw2"), float)
    buffer = np.array(th1.member("fBuffer") if th1.has_member("fBuffer") else [], float)
    if len(buffer) and buffer[0] > 0:
        weights, x = buffer[1 : 1 + 2 * int(buffer[0])].reshape(-1, 2).T
        is_outside = np.any((x < axis.low) | (x >= axis.high))
        if axis.low >= axis.high or (is_outside and x_axis.member("fBits2") & _CAN_EXTEND):
            raise InputError("its bins are not chosen yet. Give it a range, or call BufferEmpty() before saving it.")
        if not len(squared_weights) and np.any(weights != 1):
            squared_weights = np.abs(contents)
        np.add.at(contents, axis.cells(x), weights)
        if len(squared_weights):
            np.add.at(squared_weights, axis.cells(x), weights * weights)
    return _histogram(axis, contents, squared_weights)


def unrolled(histogram: Any) -> Histogram:
    """Return uproot's TH2 or TH3 as one row of bins."""
    if len(buffer := histogram.member("fBuffer")) and buffer[0] > 0:
        raise InputError("it has entries in its buffer. Call BufferEmpty() before saving it.")
    values, variances = (np.array(part, float).ravel() for part in (histogram.values(), histogram.variances()))
    edges = tuple(np.array(axis.edges(), float) for axis in histogram.axes)
    return Histogram(values, np.sqrt(np.abs(variances)), None, len(histogram.member("fSumw2")) > 0, edges)
