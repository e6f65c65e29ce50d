"""YAML text, or a Python dict, to plain data.

YAML's own guesses are wrong for physics: `1e-45` would be text, `010` eight and the channel `no` false. Here a key is
always text, and a number remembers how it was written, so that it can still serve as a name.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike, fspath
from typing import Any

import yaml

from limitscan.config.caps import MAX_ALIAS_VALUES, MAX_CONFIG_VALUES, MAX_DEPTH
from limitscan.errors import InputError

NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_SPLIT_NUMBER = re.compile(r",(?<=[0-9],)[0-9]+[],]")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Written(float):
    """A number from a YAML file, with its spelling."""

    __slots__ = ("text",)
    text: str


class UnevenList(list[Any]):
    """A list such as `[62,5, 125]`: some commas have a space and one has none, so it may stand inside a number."""


def check_commas(given: Any) -> None:
    """Refuse an uneven list. Lists of bins need not be asked, since their lengths must agree."""
    if isinstance(given, UnevenList):
        raise ValueError("put a space after each comma in the list, and none inside a number: [62.5, 1000]")


def spelling(value: Any) -> str:
    """Return a scalar as the user wrote it."""
    if isinstance(value, Written):
        return value.text
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value)


@dataclass(slots=True)
class _Collection:
    """A list or mapping that is being read. A mapping's `items` alternate between keys and values."""

    is_mapping: bool
    start: int = 0  # in the text
    anchor: str | None = None
    items: list[Any] = field(default_factory=list)
    key_lines: dict[str, int] = field(default_factory=dict)
    nested: int = 0  # the values inside its items

    def add_key(self, key: Any, line: int) -> None:
        if not isinstance(key, str):
            raise InputError(f'line {line}: a key must be a name. Put text with braces in quotes: "{{mass}}.json"')
        if key in self.key_lines:
            raise InputError(
                f"line {line}: the key {key} is already on line {self.key_lines[key]}. Rename or remove one."
            )
        self.key_lines[key] = line

    def finish(self, text: str, end: int) -> Any:
        if not self.is_mapping:
            is_uneven = text.find(", ", self.start, end) > 0 and _SPLIT_NUMBER.search(text, self.start, end)
            return UnevenList(self.items) if is_uneven and text[self.start] == "[" else self.items
        mapping = dict(zip(self.items[::2], self.items[1::2], strict=True))
        merged = mapping.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise InputError(f"line {self.key_lines['<<']}: << needs an alias of a mapping, such as *common.")
            mapping = other | mapping
        return mapping


def _scalar(event: Any) -> Any:
    text = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return text
    if not NUMBER.fullmatch(text):
        return _WORDS.get(text, text)
    number = Written(text)
    number.text = text
    return number


def _position(event: Any) -> int:
    return event.start_mark.index


def _line(event: Any) -> int:
    return event.start_mark.line + 1


def _build(text: str) -> list[Any]:
    """Return the documents. Working from events, without recursion, lets depth and alias expansion be capped."""
    stack = [top := _Collection(is_mapping=False)]
    anchors: dict[str, tuple[Any, int]] = {}
    expanded = 0
    for event in iter(_LOADER(text).get_event, None):
        if isinstance(event, yaml.ScalarEvent):
            is_key = top.is_mapping and len(top.items) % 2 == 0
            anchor, value, nested = event.anchor, event.value if is_key else _scalar(event), 0
        elif isinstance(event, yaml.CollectionStartEvent):
            top = _Collection(isinstance(event, yaml.MappingStartEvent), _position(event), event.anchor)
            stack.append(top)
            if len(stack) > MAX_DEPTH:
                raise InputError(f"line {_line(event)}: nested deeper than the limit of {MAX_DEPTH} levels.")
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            done, top = stack.pop(), stack[-1]
            anchor, value, nested = done.anchor, done.finish(text, _position(event) + 1), len(done.items) + done.nested
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise InputError(f"line {_line(event)}: no &{event.anchor} stands above. Put text with * in quotes.")
            anchor, (value, nested) = None, anchors[event.anchor]
            if (expanded := expanded + nested + 1) > MAX_ALIAS_VALUES:
                raise InputError(f"line {_line(event)}: aliases expand past the limit of {MAX_ALIAS_VALUES:,} values.")
        else:
            continue
        if anchor:
            anchors[anchor] = (value, nested)
        if top.is_mapping and len(top.items) % 2 == 0:
            top.add_key(value, _line(event))
        top.items.append(value)
        top.nested += nested
    return top.items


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
    if text.count(",") + text.count("\n") > MAX_CONFIG_VALUES:
        raise InputError(f"more values or lines than the limit of {MAX_CONFIG_VALUES:,}. Move long lists to tables.")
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
        is_whole = value.is_integer() and value.text.lstrip("+-").isdigit() and abs(value) < 2**53
        return int(value) if is_whole else float(value)
    return value
