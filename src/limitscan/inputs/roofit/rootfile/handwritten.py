"""The classes that do not follow their descriptions, because ROOT streams them with code written by hand.

Each function reads an object at `cursor` into `own` and `bases`. It returns False, having read nothing, for a version
that does follow its description. Collections keep their items as `_list`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from struct import Struct
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from limitscan.inputs.files.root.cursor import Cursor

if TYPE_CHECKING:
    from limitscan.inputs.roofit.rootfile.records import Members, Record, Records

Streamer: TypeAlias = Callable[["Records", Cursor, "Members", "list[Record]"], bool]

_ERRORS = Struct(">ddd")
_HAS_UUID = 32  # in a TRef's bits


def _tobject(records: Records, cursor: Cursor, own: Members, bases: list[Record]) -> bool:
    cursor.tobject()
    return True


def _tref(records: Records, cursor: Cursor, own: Members, bases: list[Record]) -> bool:
    if cursor.tobject() & _HAS_UUID:
        cursor.text()
    else:
        cursor.at += 2
    return True


def _tarray(dtype: str, records: Records, cursor: Cursor, own: Members, bases: list[Record]) -> bool:
    own["fArray"] = cursor.array(dtype, cursor.count())
    return True


def _tlist(records: Records, cursor: Cursor, own: Members, bases: list[Record]) -> bool:
    own["_list"] = records.follow_all(cursor.tlist())
    return True


def _tobjarray(records: Records, cursor: Cursor, own: Members, bases: list[Record]) -> bool:
    own["_list"] = records.follow_all([pointer for pointer in cursor.tobjarray() if pointer])
    return True


def _symmetric_matrix(records: Records, cursor: Cursor, own: Members, bases: list[Record]) -> bool:
    """Its length covers only its base. The upper triangle follows, row by row."""
    bases.append(records.inline("TMatrixTBase<double>", cursor))
    rows = bases[0].need("fNrows", int)
    upper = cursor.array(">d", rows * (rows + 1) // 2 if rows >= 0 else -1)
    matrix = np.zeros((rows, rows))
    matrix[np.triu_indices(rows)] = matrix.T[np.triu_indices(rows)] = upper
    own["fElements"] = matrix
    return True


def _linked_list(records: Records, cursor: Cursor, own: Members, bases: list[Record]) -> bool:
    _, version = cursor.header()
    cursor.tobject()
    own["_list"] = partial(records.follow_all, [cursor.pointer() for _ in range(cursor.count())])
    if 1 < version < 4:
        cursor.text()
    return True


def _real_var(records: Records, cursor: Cursor, own: Members, bases: list[Record]) -> bool:
    _, version = cursor.header()
    bases.append(records.inline("RooAbsRealLValue", cursor))
    own["_error"], own["_asymErrLo"], own["_asymErrHi"] = cursor.fields(_ERRORS)
    own["_binning"] = records.follow(cursor.pointer())
    shared = "RooRealVarSharedProperties"
    own["_sharedProp"] = records.follow(cursor.pointer()) if version == 3 else records.inline(shared, cursor)
    return True


def _binning(records: Records, cursor: Cursor, own: Members, bases: list[Record]) -> bool:
    _, version = cursor.header()
    bases.append(records.inline("TObject" if version == 1 else "TNamed", cursor))
    return True


def _old_category(records: Records, cursor: Cursor, own: Members, bases: list[Record]) -> bool:
    if Cursor(cursor.data, cursor.at).header()[1] >= 3:
        return False
    cursor.header()
    bases.append(records.inline("RooAbsCategoryLValue", cursor))
    return True


def _unread(records: Records, cursor: Cursor, own: Members, bases: list[Record]) -> bool:
    return True


_ARRAYS = {"TArrayD": ">d", "TArrayF": ">f", "TArrayI": ">i", "TArrayS": ">h", "TArrayC": ">b", "TArrayL64": ">q"}
STREAMERS: dict[str, Streamer] = {
    "TObject": _tobject,
    "TRef": _tref,
    **{kind: partial(_tarray, dtype) for kind, dtype in _ARRAYS.items()},
    "TList": _tlist,
    "THashList": _tlist,
    "TObjArray": _tobjarray,
    "TMatrixTSym<double>": _symmetric_matrix,
    "RooLinkedList": _linked_list,
    "RooRealVar": _real_var,
    "RooAbsBinning": _binning,
    "RooCategory": _old_category,
    "RooRefArray": _unread,
    "RooWorkspace::CodeRepo": _unread,  # the source code of classes, which is never looked at
}
WITHOUT_LENGTH = frozenset({"TObject", "TRef", *_ARRAYS, "TMatrixTSym<double>", "RooLinkedList"})
