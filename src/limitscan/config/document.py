"""YAML text, or a Python dict, to plain data.

YAML's own guesses are wrong for physics: `1e-45` would be text, `010` eight and the channel `no` false. Here a key is
always text, and a number remembers how it was written, so that it can still serve as a name.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike, fspath
from typing import Any, Self

import yaml

from limitscan.config.caps import MAX_ALIAS_VALUES, MAX_DEPTH
from limitscan.errors import InputError

NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Written(float):
    """A number from a YAML file, with its spelling."""

    __slots__ = ("text",)
    text: str

    @classmethod
    def of(cls, text: str) -> Self:
        number = cls(text)
        number.text = text
        return number


def spelling(value: Any) -> str:
    """Return a scalar as the user wrote it."""
    if isinstance(value, Written):
        return value.text
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value)


@dataclass
class _Collection:
    """A list or mapping that is being read. A mapping's `items` alternate between keys and values."""

    start: Any
    items: list[Any] = field(default_factory=list)
    key_lines: dict[str, int] = field(default_factory=dict)
    size: int = 1

    @property
    def wants_key(self) -> bool:
        return isinstance(self.start, yaml.MappingStartEvent) and len(self.items) % 2 == 0

    def add(self, value: Any, size: int, line: int) -> None:
        if self.wants_key:
            if not isinstance(value, str):
                raise InputError(f'line {line}: a key must be a name. Put text with braces in quotes: "{{mass}}.json"')
            if value in self.key_lines:
                raise InputError(
                    f"line {line}: the key {value} is already on line {self.key_lines[value]}. Rename or remove one."
                )
            self.key_lines[value] = line
        self.items.append(value)
        self.size += size

    def finish(self) -> Any:
        if not isinstance(self.start, yaml.MappingStartEvent):
            return self.items
        mapping = dict(zip(self.items[::2], self.items[1::2], strict=True))
        merged = mapping.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise InputError(f"line {self.key_lines['<<']}: << needs an alias of a mapping, such as *common.")
            mapping = other | mapping
        return mapping


def _scalar(event: Any, *, is_key: bool) -> Any:
    text = event.value
    if is_key or event.style or event.tag == "tag:yaml.org,2002:str":
        return text
    return Written.of(text) if NUMBER.fullmatch(text) else _WORDS.get(text, text)


def _build(text: str) -> list[Any]:
    """Return the documents. Working from events, without recursion, lets depth and alias expansion be capped."""
    stack = [_Collection(None)]
    anchors: dict[str, tuple[Any, int]] = {}
    expanded = 0
    for event in yaml.parse(text, Loader=_LOADER):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.ScalarEvent):
            anchor, value, size = event.anchor, _scalar(event, is_key=stack[-1].wants_key), 1
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Collection(event))
            if len(stack) > MAX_DEPTH:
                raise InputError(f"line {line}: nested deeper than the limit of {MAX_DEPTH} levels.")
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            done = stack.pop()
            anchor, value, size = done.start.anchor, done.finish(), done.size
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise InputError(
                    f"line {line}: no &{event.anchor} stands above. Put text that starts with * in quotes."
                )
            anchor, (value, size) = None, anchors[event.anchor]
            expanded += size
            if expanded > MAX_ALIAS_VALUES:
                raise InputError(f"line {line}: aliases expand past the limit of {MAX_ALIAS_VALUES:,} values.")
        else:
            continue
        if anchor:
            anchors[anchor] = (value, size)
        stack[-1].add(value, size, line)
    return stack[0].items


def _syntax_message(error: yaml.YAMLError, text: str) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f"this is not YAML: {str(error).splitlines()[0]}. Save it as plain UTF-8 text."
    mark = error.problem_mark
    line = "".join(text.split("\n")[mark.line : mark.line + 1])
    start = error.context_mark
    context = f" {error.context} from line {start.line + 1}" if start and start.line != mark.line else ""
    if "\t" in line:
        advice = "Indent with spaces, not tabs."
    elif line.startswith("```"):
        advice = "Remove the lines with ``` around the config."
    elif "\xa0" in text:
        advice = "Replace the no-break spaces in this file by plain ones."
    else:
        advice = "Check the indentation and brackets, and put text that holds { } * : or \\ in single quotes."
    return f"line {mark.line + 1}, column {mark.column + 1}: {error.problem}{context}. {advice}"


def parse_yaml(text: str) -> Any:
    """Return the one document in `text`."""
    try:
        documents = [document for document in _build(text) if document is not None]
    except yaml.YAMLError as error:
        raise InputError(_syntax_message(error, text)) from None
    if len(documents) != 1:
        raise InputError(
            "the file holds several YAML documents. Remove the --- between them." if documents else "the file is empty."
        )
    return documents[0]


def from_python(value: Any) -> Any:
    """Return a copy of a caller's config in the types that `parse_yaml` gives."""
    if isinstance(value, Mapping):
        return {spelling(key): from_python(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [from_python(item) for item in value]
    return fspath(value) if isinstance(value, PathLike) else value


def to_plain(value: Any) -> Any:
    """Return a copy that holds built-in types only."""
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    if isinstance(value, Written):
        return int(value) if value.text.lstrip("+-").isdigit() and abs(value) < 2**53 else float(value)
    return value
