"""What every part of a config shares: names, unknown keys, and pydantic's errors as one plain message."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from pydantic_core import CoreSchema, core_schema

from limitscan.config.document import spelling
from limitscan.errors import InputError
from limitscan.words import suggestion

S = TypeVar("S", bound=BaseModel)


def _as_name(value: Any) -> Any:
    return value if isinstance(value, list | dict) else spelling(value)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Label = Annotated[str, BeforeValidator(_as_name)]
Name = Annotated[Label, Field(min_length=1)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list)]


@dataclass(frozen=True, eq=False)
class ReadBy:
    """Marks a type that `read` makes from any of the forms `as_written`.

    pydantic's `PlainValidator` would build the schemas of both types in every run, though only editors need one.
    """

    read: Callable[[Any], Any]
    as_written: Any

    def __get_pydantic_core_schema__(self, *_: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self.read)

    def __get_pydantic_json_schema__(self, _: CoreSchema, handler: Any) -> Any:
        # Inside a union, a type that has a name is referred to, and not written out at each use.
        return handler(core_schema.union_schema([TypeAdapter(self.as_written).core_schema]))


def _unknown_key(key: str, known: Iterable[str]) -> str:
    if ":" in key:
        return f"unknown key {key.partition(':')[0]}. Put a space after its colon."
    return f"unknown key {key}. {suggestion(key, known)}"


class Section(BaseModel):
    """A mapping with fixed keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        """Report a misspelt key first: the key that is then missing would mislead."""
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise ValueError(_unknown_key(key, known))
        return given


_PROBLEMS = {
    "missing": "is missing.",
    "model_type": "should be a mapping of keys to values. Check the indentation.",
    "dict_type": "should be a mapping of names to values. Check the indentation.",
    "tuple_type": "should be a list, such as [a, b].",
    "too_short": "has too few entries.",
    "string_type": "should be one name. Put text with braces or brackets in quotes.",
}


def validate(section: type[S], given: Any, where: str = "") -> S:
    """Return `given` as a `section`, or raise an `InputError` for its first fault. `where` is the key it stands at."""
    try:
        return section.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        key = where + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        key = key.removeprefix(".")
        if first["type"] == "extra_forbidden":
            problem = _unknown_key(str(first["loc"][-1]), section.model_fields)
            raise InputError(f"{key.rpartition('.')[0]}: {problem}".removeprefix(": ")) from None
        if first["type"] in _PROBLEMS:
            raise InputError(f"{key or 'the config'} {_PROBLEMS[first['type']]}") from None
        problem = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if first["type"] == "literal_error":
            problem += f", not {spelling(first['input'])!r}"
        problem += "" if problem.endswith((".", "?")) else "."
        raise InputError(f"{key}: {problem}" if key else problem) from None
