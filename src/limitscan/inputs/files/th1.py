"""The three arrays of a serialised TH1. uproot builds every axis and style object too, which is far slower."""

from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from limitscan.model.spec import Array

_BYTE_COUNT_FLAG = 0x40000000
_LENGTH = Struct(">I")
_AXIS = Struct(">idd")  # fNbins, fXmin, fXmax
_OBJECT_HEADER_BYTES = 6  # its length and its version
_CELLS_BYTES = 4  # fNcells
_STATISTICS_BYTES = 68  # from fBarOffset to fNormFactor


class Histogram(NamedTuple):
    """Bin contents and their statistical errors, without underflow and overflow."""

    values: Array
    errors: Array
    edges: Array | None = None
    errors_are_stored: bool = True  # if not, they are the square roots of the contents, as ROOT reports them


def _after(record: Any, position: int, objects: int = 1) -> int:
    """Return where some objects end. Each starts with its length, so it can be stepped over."""
    for _ in range(objects):
        (count,) = _LENGTH.unpack_from(record, position)
        if not count & _BYTE_COUNT_FLAG:
            raise ValueError("an object without a length")
        position += _LENGTH.size + (count & ~_BYTE_COUNT_FLAG)
    return position


def _array(record: Any, position: int, dtype: str = ">f8") -> Array:
    (length,) = _LENGTH.unpack_from(record, position)
    return np.frombuffer(record, dtype, length, position + _LENGTH.size)


def unpack_th1(record: Any, dtype: str) -> Histogram:
    """Return a TH1D or one of its siblings, which is a TH1 and then the contents."""
    th1 = _OBJECT_HEADER_BYTES
    x_axis = _after(record, th1 + _OBJECT_HEADER_BYTES, 4) + _CELLS_BYTES  # TNamed, TAttLine, TAttFill, TAttMarker
    binning = _after(record, x_axis + _OBJECT_HEADER_BYTES, 2)  # TNamed, TAttAxis
    n_bins, low, high = _AXIS.unpack_from(record, binning)
    edges = _array(record, binning + _AXIS.size)
    contours = _after(record, x_axis, 3) + _STATISTICS_BYTES
    squared_weights = _array(record, contours + _LENGTH.size + _array(record, contours).nbytes)
    contents = _array(record, _after(record, th1), dtype)
    if len(contents) != n_bins + 2 or len(squared_weights) not in (0, n_bins + 2) or len(edges) not in (0, n_bins + 1):
        raise ValueError("arrays that do not match the axis")
    values = contents[1:-1].astype(float)
    errors = np.sqrt(np.abs(squared_weights[1:-1] if len(squared_weights) else values))
    edges = edges.astype(float) if len(edges) else low + (high - low) / n_bins * np.arange(n_bins + 1)
    return Histogram(values, errors, edges, len(squared_weights) > 0)
