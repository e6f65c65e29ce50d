"""Members that are C++ strings, vectors, sets and maps: as texts, arrays of numbers, lists and dicts."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from limitscan.inputs.files.root.cursor import SHORT, UINT, Cursor
from limitscan.inputs.roofit.rootfile.streamers import NUMBERS

if TYPE_CHECKING:
    from limitscan.inputs.roofit.rootfile.records import Record, Records

_MEMBERWISE = 0x4000  # in a version: all the items' first members come first, then all their second ones
_MAX_NESTING = 6
_CODES = {
    "char": 1, "short": 2, "int": 3, "Int_t": 3, "long": 4, "float": 5, "Float_t": 5, "double": 8, "Double_t": 8,
    "unsigned char": 11, "unsigned short": 12, "unsigned int": 13, "UInt_t": 13, "unsigned": 13, "unsigned long": 14,
    "size_t": 14, "long long": 16, "Long64_t": 16, "unsigned long long": 17, "ULong64_t": 17, "bool": 18, "Bool_t": 18,
}  # fmt: skip
_TEXTS = ("string", "TString")
_SEQUENCES = ("vector", "list", "deque", "set", "multiset", "unordered_set")
_MAPS = ("map", "multimap", "unordered_map")


@lru_cache(1024)
def _split(type_name: str) -> tuple[str, tuple[str, ...]]:
    """Return a template's name and its arguments."""
    template, _, inside = type_name.partition("<")
    arguments, depth, start = [], 0, 0
    for at, character in enumerate(inside):
        depth += (character == "<") - (character == ">")
        if depth < 0 or (character == "," and not depth):
            arguments.append(inside[start:at].strip())
            start = at + 1
    return template, tuple(arguments)


def _is_container(type_name: str) -> bool:
    return type_name == "string" or (_split(type_name)[0] in _SEQUENCES + _MAPS and not type_name.endswith("*"))


def read(records: Records, type_name: str, at: int) -> Any:
    """Return the member that starts at `at`, or None if it is of an unknown form."""
    cursor, type_name = Cursor(records.data, at), type_name.rstrip("*")
    if not _is_container(type_name) or type_name.count("<") > _MAX_NESTING:
        return None
    end, version = cursor.header()
    value = _contents(records, cursor, type_name, version, 1)[0]
    if cursor.at != end:
        raise ValueError("a container of the wrong length")
    return value


def _contents(records: Records, cursor: Cursor, type_name: str, version: int, number: int) -> list[Any]:
    """Return the containers that follow one header."""
    if not version & _MEMBERWISE:
        return [_container(records, cursor, type_name) for _ in range(number)]
    item_version = cursor.read(SHORT)
    checksum = cursor.read(UINT) if item_version <= 0 else None
    template, arguments = _split(type_name)
    if template in _MAPS:
        return [_memberwise_map(records, cursor, arguments[0], arguments[1]) for _ in range(number)]
    return [_memberwise(records, cursor, arguments[0], item_version, checksum, cursor.count()) for _ in range(number)]


def _container(records: Records, cursor: Cursor, type_name: str) -> Any:
    if type_name == "string":
        return cursor.text()
    template, arguments = _split(type_name)
    if template in _SEQUENCES:
        return _items(records, cursor, arguments[0], cursor.count())
    pairs = [[_items(records, cursor, kind, 1)[0] for kind in arguments[:2]] for _ in range(cursor.count())]
    return _as_dict([key for key, _ in pairs], [value for _, value in pairs])


def _items(records: Records, cursor: Cursor, kind: str, count: int) -> Any:
    if kind in _CODES:
        return cursor.array(NUMBERS[_CODES[kind]], count)
    if kind in _TEXTS:
        return [cursor.text() for _ in range(count)]
    if kind.endswith("*"):
        return records.follow_all([cursor.pointer() for _ in range(count)])
    if _is_container(kind):
        return [_container(records, cursor, kind) for _ in range(count)]
    if "::" in kind and not records.streamers.is_class(kind):  # an enum
        return cursor.array(">i", count)
    return [records.inline(kind, cursor) for _ in range(count)]


def _column(records: Records, cursor: Cursor, kind: str, count: int) -> Any:
    """Return one member of every item. Containers share a header."""
    if not count or not _is_container(kind):
        return _items(records, cursor, kind, count)
    return _contents(records, cursor, kind, cursor.header()[1], count)


def _memberwise_map(records: Records, cursor: Cursor, key: str, value: str) -> dict[Any, Any]:
    count = cursor.count()
    return _as_dict(_column(records, cursor, key, count), _column(records, cursor, value, count))


def _as_dict(keys: Any, values: Any) -> dict[Any, Any]:
    keys, values = (column if isinstance(column, list) else column.tolist() for column in (keys, values))
    if any(isinstance(key, list | dict) or key.__hash__ is None for key in keys):
        raise ValueError("a map with containers as keys")
    return dict(zip(keys, values, strict=True))


def _memberwise(
    records: Records, cursor: Cursor, kind: str, version: int, checksum: int | None, count: int
) -> list[Record]:
    items: list[dict[str, Any]] = [{} for _ in range(count)]
    with records.nested():
        _fill_columns(records, cursor, kind, version, checksum, items)
    return [records.made(kind, own) for own in items]


def _fill_columns(
    records: Records, cursor: Cursor, kind: str, version: int, checksum: int | None, items: list[dict[str, Any]]
) -> None:
    for element in (items and records.streamers.elements(kind, version, checksum)) or ():
        if element.is_base and element.name != "TObject":
            with records.nested():
                _fill_columns(records, cursor, element.name, element.base_version, None, items)
            continue
        if element.is_container:
            if element.type_name.count("<") > _MAX_NESTING:
                raise ValueError("containers nested too deeply")
            column = _column(records, cursor, element.type_name, len(items))
        elif step := records.step(element):
            column = [step(cursor, own) for own in items]
        else:
            raise ValueError("a member of an unknown form")
        for own, value in zip(items, column, strict=True):
            own[element.name] = value
