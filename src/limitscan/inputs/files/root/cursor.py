"""The plain values of ROOT's format, read in order from the bytes of one key.

Whatever does not fit raises one of `DAMAGE`. Positions count from the start of the key's header, as pointers do.
"""

from struct import Struct
from struct import error as struct_error
from typing import Any

import numpy as np
from numpy.typing import NDArray

DAMAGE = (ValueError, IndexError, struct_error)

HAS_COUNT = 0x40000000  # marks the length that stands before most objects
_NEW_CLASS, _KNOWN_CLASS = 0xFFFFFFFF, 0x80000000
_TAG_OFFSET = 2  # a pointer is a position plus 2, as 0 is null and 1 is the key's own object
_IS_REFERENCED = 16  # in TObject::fBits
_LONGEST_CLASS_NAME = 1024

UINT, INT, SHORT = Struct(">I"), Struct(">i"), Struct(">h")
_HEADER, _TOBJECT = Struct(">Ih"), Struct(">hII")


class Cursor:
    __slots__ = ("at", "data")

    def __init__(self, data: bytes, at: int) -> None:
        self.data, self.at = data, at

    def read(self, form: Struct) -> Any:
        """Return one value."""
        (value,) = form.unpack_from(self.data, self.at)
        self.at += form.size
        return value

    def fields(self, form: Struct) -> tuple[Any, ...]:
        values = form.unpack_from(self.data, self.at)
        self.at += form.size
        return values

    def count(self) -> int:
        """Return the number of things that follow, each of which takes at least a byte."""
        count = self.read(INT)
        if not 0 <= count <= len(self.data) - self.at:
            raise ValueError("a count beyond the end")
        return count

    def array(self, dtype: str, length: int) -> NDArray[Any]:
        if length < 0:
            raise ValueError("a negative length")
        array = np.frombuffer(self.data, dtype, length, self.at)
        self.at += array.nbytes
        return array

    def text(self) -> str:
        length = self.data[self.at]
        self.at += 1
        if length == 255:
            length = self.count()
        start, self.at = self.at, self.at + length
        if self.at > len(self.data):
            raise ValueError("a text beyond the end")
        return self.data[start : self.at].decode("utf-8", "replace")

    def header(self) -> tuple[int, int]:
        """Return where the object ends, or 0 if it does not say, and its version."""
        count, version = _HEADER.unpack_from(self.data, self.at)
        if not count & HAS_COUNT:
            return 0, self.read(SHORT)
        end = self.at + 4 + (count ^ HAS_COUNT)
        self.at += 6
        if not self.at <= end <= len(self.data):
            raise ValueError("an object beyond the end")
        return end, version

    def step_over(self) -> bool:
        """Go to the end of an object if it starts with its length, and return whether it does."""
        (count,) = UINT.unpack_from(self.data, self.at)
        if count & HAS_COUNT:
            self.at += 4 + (count ^ HAS_COUNT)
            return True
        return False

    def tobject(self) -> int:
        """Step over a TObject, and return its bits."""
        _, _, bits = _TOBJECT.unpack_from(self.data, self.at)
        self.at += 12 if bits & _IS_REFERENCED else 10
        return bits

    def named(self) -> tuple[str, str]:
        """Return the name and title of a TNamed."""
        self.header()
        self.tobject()
        return self.text(), self.text()

    def pointer(self) -> int:
        """Return where the object stands that a pointer leads to, or 0.

        The first pointer to an object is followed by that object, which is stepped over. Later ones are positions.
        """
        start = self.at
        (tag,) = UINT.unpack_from(self.data, start)
        if tag & HAS_COUNT:
            self.at = start + 4 + (tag ^ HAS_COUNT)
            return start
        self.at = start + 4
        if tag - _TAG_OFFSET >= start:
            raise ValueError("a pointer to an object that is yet to come")
        return max(tag - _TAG_OFFSET, 0)

    def class_name(self) -> str:
        """Return the class of the object that a pointer leads to, and go to that object's own start."""
        count, tag = self.read(UINT), self.read(UINT)
        if not count & HAS_COUNT or not tag & _KNOWN_CLASS:
            raise ValueError("a pointer to no object")
        start = self.at if tag == _NEW_CLASS else (tag ^ _KNOWN_CLASS) - _TAG_OFFSET + 4
        if UINT.unpack_from(self.data, start - 4)[0] != _NEW_CLASS:
            raise ValueError("a pointer to no class")
        end = self.data.index(0, start, start + _LONGEST_CLASS_NAME)
        if tag == _NEW_CLASS:
            self.at = end + 1
        return self.data[start:end].decode("ascii")

    def tlist(self) -> list[int]:
        """Return the pointers in a TList."""
        self.header()
        self.tobject()
        self.text()
        pointers = []
        for _ in range(self.count()):
            pointers.append(self.pointer())
            self.text()  # its option for drawing
        return pointers

    def tobjarray(self) -> list[int]:
        """Return the pointers in a TObjArray."""
        self.header()
        self.tobject()
        self.text()
        length = self.count()
        self.read(INT)  # fLowerBound
        return [self.pointer() for _ in range(length)]
