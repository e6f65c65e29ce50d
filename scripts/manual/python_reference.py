"""The reference of the Python API, from its signatures and docstrings."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any, get_args

import limitscan
from limitscan.config.descriptions import descriptions
from limitscan.config.methods import METHODS
from limitscan.inputs.scan import Scan
from limitscan.model.spec import Model

INTRODUCTION = """# Python reference

Everything that `import limitscan` offers. [Using limitscan from Python](../python.md) shows how the parts fit together.

A `Model` is the likelihood of one point, with its data. Get one from [`counting`](#counting) or from a [scan](#scan),
and hand it to a method. A confidence level or a precision may be a fraction, or text such as `"95%"`.
`limitscan.SNAKEFILE` is the path of the [workflow](../workflows.md), for your own Snakefile.
"""
_SCAN_METHODS = ("model", "models")  # its others serve the pipeline


def _docstring(thing: Any) -> str:
    """Return the docstring as Markdown, with its examples in fences."""
    return re.sub(
        r"^>>>.*(?:\n.+)*", lambda found: f"```pycon\n{found[0]}\n```", inspect.getdoc(thing) or "", flags=re.M
    )


def _result(function: Callable[..., Any]) -> type | None:
    """Return the class of limitscan that a function returns, by itself or in a list."""
    returned = inspect.signature(function).return_annotation
    (kind,) = get_args(returned) or (returned,)
    return kind if kind.__module__.startswith("limitscan") and kind is not Model else None


def _call(name: str, function: Callable[..., Any], hidden: Any = ()) -> str:
    signature = inspect.signature(function)
    shown = [one.replace(annotation=one.empty) for key, one in signature.parameters.items() if key not in hidden]
    return name + str(inspect.Signature(shown))[:-1] + (", **settings)" if hidden and name.startswith("limit") else ")")


def _function(name: str, function: Callable[..., Any]) -> Iterator[str]:
    parameters = inspect.signature(function).parameters
    method = METHODS.get(function.__module__.removeprefix("limitscan.methods."))
    described = descriptions(method.settings) if method else {}
    settings = [key for key in parameters if key in described]
    yield f"### `{name}`\n\n```python fragment\n{_call(f'limitscan.{name}', function, settings)}\n```"
    yield _docstring(function)
    if result := _result(function):
        yield f"The result is described under [`{result.__name__}`](#{result.__name__.lower()})."
    if settings:
        rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
        for key in settings:
            default = parameters[key].default
            shown = "required" if default is inspect.Parameter.empty else f"`{default!r}`"
            rows.append(f"| `{key}` | {shown} | {described[key]} |")
        yield "\n".join(rows)


def _class(kind: type) -> Iterator[str]:
    yield f"### `{kind.__name__}`\n\n{_docstring(kind)}"
    if dataclasses.is_dataclass(kind):
        names = (f"`{field.name}`" for field in dataclasses.fields(kind) if field.name != "details")
        yield f"Attributes: {', '.join(names)}."
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        is_public = name in _SCAN_METHODS if kind is Scan else not name.startswith("_") and method.__doc__
        if is_public:
            yield f"- **`{_call(name, method, ['self'])}`**: {' '.join(_docstring(method).split())}"


def python_reference() -> str:
    public = {name: getattr(limitscan, name) for name in limitscan.__all__}
    functions = {name: thing for name, thing in public.items() if inspect.isfunction(thing)}
    parts = [INTRODUCTION.rstrip(), "## Functions"]
    for name, function in functions.items():
        parts += _function(name, function)
    results = dict.fromkeys(filter(None, map(_result, functions.values())))
    for heading, kinds in (("Results", results), ("Exceptions", filter(inspect.isclass, public.values()))):
        parts += [f"## {heading}", *(part for kind in kinds for part in _class(kind))]
    return "\n\n".join(parts) + "\n"
