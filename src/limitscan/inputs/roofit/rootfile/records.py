"""The objects in one key, each read where it stands and only when one of its members is asked for.

Nearly every object starts with its length and a pointer is a position, so nothing is followed in order to be passed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from struct import Struct, calcsize
from typing import Any, TypeAlias

import numpy as np

from limitscan.inputs.files.root.cursor import UINT, Cursor
from limitscan.inputs.roofit.rootfile import containers, handwritten
from limitscan.inputs.roofit.rootfile.streamers import NUMBERS, Element, Streamers

Members: TypeAlias = dict[str, Any]
Step: TypeAlias = Callable[[Cursor, Members], Any]

_MAX_NESTING = 16  # of objects that do not say how long they are
_MAX_BASES = 64
_FIXED_ARRAY, _COUNTED_ARRAY = 20, 40  # added to the code of a number
_TSTRING = 65
_INLINE, _POINTERS = (61, 62, 63, 66, 67, 68), (64, 69)


class Record:
    """An object of the class `kind`, or the part of an object that belongs to a base class."""

    __slots__ = ("_bases", "_own", "at", "kind", "records")

    def __init__(self, records: Records, kind: str, at: int, own: Members | None = None) -> None:
        self.records, self.kind, self.at, self._own = records, kind, at, own
        self._bases: list[Record] = []

    def read(self, cursor: Cursor) -> Members:
        """Read the class's own members, and leave `cursor` at the object's end."""
        self._own, self._bases = self.records.read(self.kind, cursor)
        return self._own

    @property
    def own(self) -> Members:
        """The members of this class alone. A `partial` stands for one that is not read yet."""
        return self.read(Cursor(self.records.data, self.at)) if self._own is None else self._own

    def parts(self, without: tuple[str, ...] = ()) -> Iterator[Record]:
        """Yield this record and those of its base classes, nearest first."""
        parts = [self]
        for part in parts:
            part.own  # noqa: B018 (finds the bases)
            yield part
            parts += (base for base in part._bases if base.kind not in without)
            if len(parts) > _MAX_BASES:
                raise ValueError("too many base classes")

    def get(self, name: str, default: Any = None) -> Any:
        """Return a member of the class or of a base."""
        own = self.own
        if name not in own:
            own = next((part.own for part in self.parts() if name in part.own), {name: default})
        if type(own[name]) is partial:
            own[name] = own[name]()
        return own[name]

    def peek(self, name: str) -> Any:
        """Return a member of the class itself, without reading those after it, and keep nothing."""
        value = self.records.read(self.kind, Cursor(self.records.data, self.at), name)[0].get(name)
        return value() if type(value) is partial else value

    def need(self, name: str, kind: type | tuple[type, ...]) -> Any:
        """Return a member that every sound object of this class has."""
        value = self.get(name)
        if not isinstance(value, kind):
            raise ValueError(f"{self.kind} without {name}")
        return value

    def items(self) -> list[Record]:
        """Return the objects in a collection of ROOT's or RooFit's."""
        held = self.need("_list", (list, Record))
        held = held.need("_list", list) if isinstance(held, Record) else held
        if not all(isinstance(item, Record) for item in held):
            raise ValueError("a collection with a hole")
        return held

    @property
    def name(self) -> str:
        return self.records.name(self)


class Records:
    """The objects in the bytes of one key."""

    def __init__(self, data: bytes, streamers: Streamers) -> None:
        self.data, self.streamers = data, streamers
        self._pointed_at: dict[int, Record] = {}
        self._kinds: dict[bytes, str] = {}
        self._steps: dict[tuple[str, int, int | None], list[tuple[str | None, Step]]] = {}
        self._name_offsets: dict[str, int] = {}
        self._nesting = 0

    def follow(self, pointer: int) -> Record | None:
        """Return the object at a result of `Cursor.pointer`."""
        if pointer and pointer not in self._pointed_at:
            tag = self.data[pointer + 4 : pointer + 8]
            if tag in self._kinds:
                record = Record(self, self._kinds[tag], pointer + 8)
            else:
                cursor = Cursor(self.data, pointer)
                record = Record(self, cursor.class_name(), cursor.at)
                if record.at == pointer + 8:
                    self._kinds[tag] = record.kind
            self._pointed_at[pointer] = record
        return self._pointed_at.get(pointer)

    def follow_all(self, pointers: list[int]) -> list[Record | None]:
        return [self.follow(pointer) for pointer in pointers]

    def inline(self, kind: str, cursor: Cursor) -> Record:
        """Return the object at `cursor`, and go to its end."""
        record = Record(self, kind, cursor.at)
        if kind in handwritten.WITHOUT_LENGTH or not cursor.step_over():
            with self.nested():
                record.read(cursor)
        return record

    def made(self, kind: str, own: Members) -> Record:
        """Return an object whose members stand apart from each other."""
        return Record(self, kind, 0, own)

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Count a reading within a reading, so that a file cannot make them endless."""
        self._nesting += 1
        try:
            if self._nesting > _MAX_NESTING:
                raise ValueError("objects nested too deeply")
            yield
        finally:
            self._nesting -= 1

    def read(self, kind: str, cursor: Cursor, last: str = "") -> tuple[Members, list[Record]]:
        """Return an object's own members, up to any `last` one, and its bases."""
        own: Members = {}
        bases: list[Record] = []
        if kind in handwritten.STREAMERS and handwritten.STREAMERS[kind](self, cursor, own, bases):
            return own, bases
        end, version = cursor.header()
        checksum = cursor.read(UINT) if version <= 0 and cursor.at < end else None
        for name, step in self._steps_of(kind, version, checksum):
            if name is None:
                bases.append(step(cursor, own))
            else:
                own[name] = step(cursor, own)
                if name == last:
                    break
        if cursor.at > end:
            raise ValueError("members beyond their object's end")
        cursor.at = end
        return own, bases

    def _steps_of(self, kind: str, version: int, checksum: int | None) -> list[tuple[str | None, Step]]:
        """Return the name of each member, or None for a base, and how to read it. They end at one of unknown form."""
        if (kind, version, checksum) not in self._steps:
            steps: list[tuple[str | None, Step]] = []
            for element in self.streamers.elements(kind, version, checksum) or ():
                if (step := self.step(element)) is None:
                    break
                steps.append((None if element.is_base and not element.is_container else element.name, step))
            self._steps[kind, version, checksum] = steps
        return self._steps[kind, version, checksum]

    def step(self, element: Element) -> Step | None:
        code, type_name = element.code, element.type_name
        if element.is_container:
            return partial(self._container, element.name if element.is_base else type_name)
        if element.is_base or code in _INLINE:
            kind = element.name if element.is_base else type_name.rstrip("*")
            return lambda cursor, _: self.inline(kind, cursor)
        if code in _POINTERS:
            return lambda cursor, _: partial(self.follow, cursor.pointer())
        if code == _TSTRING:
            return lambda cursor, _: cursor.text()
        if code in NUMBERS and not element.length:
            form = Struct(NUMBERS[code])
            return lambda cursor, _: cursor.read(form)
        if code in NUMBERS or code - _FIXED_ARRAY in NUMBERS:
            return lambda cursor, _: cursor.array(NUMBERS[code % _FIXED_ARRAY], element.length)
        if code - _COUNTED_ARRAY in NUMBERS:
            return partial(_counted_array, NUMBERS[code - _COUNTED_ARRAY], element.counter)
        return None

    def _container(self, type_name: str, cursor: Cursor, _: Members) -> Any:
        start = cursor.at
        if not cursor.step_over():
            raise ValueError("a container without a length")
        return partial(containers.read, self, type_name, start)

    def name(self, record: Record) -> str:
        """Return a TNamed's name. It stands at the same offset in every object of a class."""
        if record.kind not in self._name_offsets:
            named = next((part for part in record.parts() if part.kind == "TNamed"), None)
            if named is None:
                return ""
            self._name_offsets[record.kind] = named.at - record.at
        cursor = Cursor(self.data, record.at + self._name_offsets[record.kind] + 6)
        cursor.tobject()
        return cursor.text()


def _counted_array(dtype: str, counter: str, cursor: Cursor, own: Members) -> Any:
    is_there, length = cursor.data[cursor.at], own.get(counter)
    cursor.at += 1
    if not isinstance(length, int):
        raise ValueError("an array without a length")
    if not is_there:
        return None
    if length < 0:
        raise ValueError("a negative length")
    start, cursor.at = cursor.at, cursor.at + length * calcsize(dtype)
    return partial(np.frombuffer, cursor.data, dtype, length, start)
