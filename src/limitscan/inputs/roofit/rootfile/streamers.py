"""A file's own description of its classes: which members each version has, in the order in which they are stored."""

from collections.abc import Iterator
from struct import Struct
from typing import NamedTuple

from limitscan.inputs.files.root.cursor import INT, UINT, Cursor

_ELEMENT = Struct(">iiii")  # fType, fSize, fArrayLength, fArrayDim
_MAX_INDEX_BYTES = 20
# Their headers are those of the class itself and of its bases, down to TStreamerElement.
_HEADERS = {"TStreamerSTLstring": 3}
_COUNTED = ("TStreamerBasicPointer", "TStreamerLoop")

# The forms of numbers by their codes, as both `struct` and NumPy write them. A Double32_t is stored as a float.
NUMBERS = {
    1: ">b", 2: ">h", 3: ">i", 4: ">q", 5: ">f", 6: ">i", 8: ">d", 9: ">f",
    11: ">B", 12: ">H", 13: ">I", 14: ">Q", 15: ">I", 16: ">q", 17: ">Q", 18: ">?",
}  # fmt: skip


class Element(NamedTuple):
    """A member or a base class. `code` is a `TVirtualStreamerInfo::EReadWrite`."""

    name: str
    type_name: str
    code: int
    length: int  # of an array with a fixed length
    counter: str  # the member that holds the length of any other array
    is_container: bool
    base_version: int

    @property
    def is_base(self) -> bool:
        return self.type_name == "BASE"


# ROOT leaves out the descriptions of some classes that are stored only inside vectors.
_UNDESCRIBED = {
    kind: tuple(Element(name, type_name, code, 0, "", False, 0) for name in names)
    for kind, names, type_name, code in (
        ("pair<double,double>", ("first", "second"), "double", 8),
        ("FastVerticalInterpHistPdfBase::Morph", ("sum", "diff"), "FastTemplate", 62),
    )
}


def plain_name(type_name: str) -> str:
    """Return a type's name in one spelling."""
    return type_name.replace("const ", "").replace("std::", "").replace(" >", ">").replace(", ", ",").strip()


class Streamers:
    """The descriptions in a file. Each is read when its class is first met."""

    def __init__(self, cursor: Cursor) -> None:
        self._data = cursor.data
        self._by_version: dict[tuple[str, int], int] = {}
        self._by_checksum: dict[tuple[str, int], int] = {}
        for pointer in cursor.tlist():
            info = Cursor(self._data, pointer)
            if info.class_name() == "TStreamerInfo":
                info.header()
                name = plain_name(info.named()[0])
                checksum, version = info.read(UINT), info.read(INT)
                self._by_version[name, version] = self._by_checksum[name, checksum] = info.pointer()
        self._kinds = {name for name, _ in self._by_version}

    def elements(self, kind: str, version: int, checksum: int | None) -> tuple[Element, ...] | None:
        """Return a class's elements, if it is described. A class without a version is known by its checksum."""
        pointer = self._by_version.get((kind, version)) if checksum is None else self._by_checksum.get((kind, checksum))
        return _UNDESCRIBED.get(kind) if pointer is None else tuple(self._elements(pointer))

    def is_class(self, kind: str) -> bool:
        return kind in _UNDESCRIBED or kind in self._kinds

    def _elements(self, pointer: int) -> Iterator[Element]:
        listing = Cursor(self._data, pointer)
        listing.class_name()
        for element in listing.tobjarray():
            cursor = Cursor(self._data, element)
            kind = cursor.class_name()
            for _ in range(_HEADERS.get(kind, 2)):
                cursor.header()
            name, _ = cursor.named()
            code, _, length, _ = cursor.fields(_ELEMENT)
            cursor.at += _MAX_INDEX_BYTES
            type_name, counter = plain_name(cursor.text()), ""
            if kind in _COUNTED:
                cursor.read(INT)  # fCountVersion
                counter = cursor.text()
            base_version = cursor.read(INT) if kind == "TStreamerBase" else 0
            is_container = kind.startswith("TStreamerSTL")
            yield Element(plain_name(name), type_name, code, length, counter, is_container, base_version)
