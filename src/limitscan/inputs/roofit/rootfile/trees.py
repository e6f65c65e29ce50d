"""The columns of a `RooTreeDataStore`, whose TTree has a branch with one number an entry for each observable."""

from struct import Struct

import numpy as np

from limitscan.inputs.files.root.cursor import Cursor
from limitscan.inputs.files.root.keys import KeyFile, read_key
from limitscan.inputs.roofit.rootfile.records import Record, Records
from limitscan.model.spec import Array

_LEAVES = {"TLeafD": ">d", "TLeafF": ">f", "TLeafI": ">i", "TLeafB": ">b", "TLeafO": ">?", "TLeafL": ">q"}
_BASKET = Struct(">hiiiiB")  # its version, fBufferSize, fNevBufSize, fNevBuf, fLast and a flag
# RooAbsArg::cleanBranchName
_IN_BRANCH_NAMES = str.maketrans("/-+*[](){}", "DMPXLRLRLR")


def _tree(file: KeyFile, store: Record) -> Record:
    """Return a store's tree. Recent versions of ROOT give it a key of its own, named by `makeTreeName`."""
    if store.get("_tree") is not None:
        return store.need("_tree", Record)
    title = store.need("fTitle", str).replace(" ", "_").replace("-", "_")
    key = dict(file.keys()).get(f"RooTreeDataStore_{store.name}_{title}")
    if key is None:
        raise ValueError("a store without a tree")
    cursor = file.open(key)
    return Record(Records(cursor.data, store.records.streamers), key.kind, cursor.at)


def branch_values(file: KeyFile, store: Record) -> dict[str, Array]:
    """Return each variable's values, or a category's indices."""
    branches = {branch.name: branch for branch in _tree(file, store).need("fBranches", Record).items()}
    columns = {}
    for variable in store.need("_varsww", Record).items():
        name = variable.name.translate(_IN_BRANCH_NAMES)
        if branch := branches.get(f"{name}_idx") or branches.get(name):
            columns[variable.name] = _values(file, branch)
    return columns


def _values(file: KeyFile, branch: Record) -> Array:
    """Return the entries of the baskets that have keys of their own, and then of those that are inside the branch."""
    dtype = _LEAVES.get(branch.need("fLeaves", Record).items()[0].kind)
    entries = branch.need("fEntries", int)
    if dtype is None:
        raise ValueError("a branch of no numbers")
    pieces, seeks = [], branch.need("fBasketSeek", np.ndarray)[: branch.need("fWriteBasket", int)].tolist()
    for seek in dict.fromkeys(filter(None, seeks)):
        header = file.cursor(seek)
        key = read_key(header)
        pieces.append(file.open(key).array(dtype, header.fields(_BASKET)[3]))
    for basket in dict.fromkeys(branch.need("fBaskets", Record).items()):
        cursor = Cursor(basket.records.data, basket.at)
        key = read_key(cursor)
        *_, count, _, flag = cursor.fields(_BASKET)
        if flag % 10 == 1 and count:
            cursor.array(">i", cursor.count())  # where each entry starts
        cursor.at += key.header_bytes
        pieces.append(cursor.array(dtype, count))
    values = np.concatenate([[], *pieces])
    if len(values) != entries:
        raise ValueError("baskets that do not add up to their branch")
    return values
