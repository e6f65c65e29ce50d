"""The description of each setting, which is the docstring below its field."""

import ast
import inspect
from functools import cache
from itertools import pairwise

from pydantic import BaseModel


def descriptions(settings: type[BaseModel]) -> dict[str, str]:
    """Return each key's description. A field that is declared again without one keeps that of its base class.

    pydantic's `use_attribute_docstrings` would parse the source at every start, though only the schema needs it.
    """
    found: dict[str, str] = {}
    for base in reversed(settings.__mro__):
        if issubclass(base, BaseModel) and base is not BaseModel:
            found |= _docstrings(base)
    return {field.alias or name: found[name] for name, field in settings.model_fields.items() if name in found}


@cache
def _docstrings(settings: type[BaseModel]) -> dict[str, str]:
    (definition,) = ast.parse(inspect.getsource(settings)).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for statements in pairwise(definition.body):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = " ".join(text.split())
    return found
