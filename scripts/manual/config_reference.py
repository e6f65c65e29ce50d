"""The reference of the config, from its JSON Schema."""

import json
from collections.abc import Iterator
from typing import Any

from limitscan.config.methods import METHODS

INTRODUCTION = """# Config reference

Every key of a config, with the description that your editor shows. To learn how the keys work together, start with
[Writing a config](../config.md).

A *value* is a number, a list with a number for each bin, or [another source of numbers](#value). A number may be a
percentage where that makes sense, and a list of one item may be written as that item. Where no default is shown, the
description says what happens without the key.
"""

# The page's headings, and under each the schema's definitions with their titles.
OUTLINE = {
    "The top level": {
        "": "Config", "Range": "Range", "Refine": "Refine", "Combination": "Combination", "BlindRange": "Blind range",
        "ParameterSettings": "Parameter", "Quantity": "Quantity", "Theory": "Theory", "Cluster": "Cluster",
    },
    "Channels": {
        "TypedSettings": "Counting channel", "SpectrumSettings": "Spectrum", "GaussianSettings": "Gaussian channel",
        "TabulatedSettings": "Published likelihood", "HistFactorySettings": "HistFactory",
        "DatacardSettings": "Datacard", "WorkspaceSettings": "RooFit workspace", "HS3Settings": "HS3",
        "ForEachSettings": "Repeated channel",
    },
    "Parts of a channel": {
        "SampleSettings": "Sample", "PeakSettings": "Peak", "Tail": "Tail", "FunctionSettings": "Function",
        "SumSettings": "Sum", "EnvelopeForm": "Envelope", "FunctionForm": "Function without yields",
        "SumForm": "Sum without yields", "Choice": "Choice", "FreeParameter": "Free parameter", "Events": "Events",
        "Basis": "Basis", "ForEach": "For each", "Fractional": "Fractional covariance",
    },
    "Uncertainties": {"Relative": "Relative", "UpDown": "Up and down", "Sigma": "Sigma", "Control": "Control count"},
    "Sources of numbers": {
        "ValueAsWritten": "Value", "TableValue": "Table column", "RootValue": "ROOT histogram", "ArrayValue": "Array",
        "FormulaValue": "Formula", "PythonValue": "Python function", "TableFile": "Table",
        "EventTable": "Table of events", "EdgeTable": "Table of bins", "SquareTable": "Square table",
        "PairTable": "Table of pairs", "LikelihoodTable": "Likelihood table",
    },
    "Methods": {method.settings.__name__: f"`{name}`" for name, method in METHODS.items()},
    "Presentation": {
        "Figures": "Figures", "View": "View", "Boundary": "Boundary", "Earlier": "Earlier result",
        "FitPlots": "Fit plots", "Process": "Process", "RegionView": "Region view",
    },
}  # fmt: skip
TITLES = {name: title for titles in OUTLINE.values() for name, title in titles.items()}
_PLAIN = {"number": "number", "integer": "whole number", "string": "text", "boolean": "`true`, `false`"}
_PLURALS = {"number": "numbers", "whole number": "whole numbers", "text": "texts"}
_COMMON = ("for_each", "scale", "only_signals", "factors", "basis", "freeze", "seed", "method")  # which are listed last


def _code(value: Any) -> str:
    return "`" + json.dumps(value, ensure_ascii=False).replace('"', "") + "`"


def _forms(schema: dict[str, Any]) -> Iterator[str]:
    """Yield what may be written. Nulls, and text that only spells a number, go without saying."""
    if "$ref" in schema:
        title = TITLES[schema["$ref"].rpartition("/")[2]]
        yield f"[{title}](#{title.strip('`').lower().replace(' ', '-')})"
    elif "anyOf" in schema:
        options = schema["anyOf"]
        is_lenient = any(isinstance(one.get("type"), list) for one in options)  # the rest are short for the first
        for option in options:
            if not is_lenient or option is options[0] or "$ref" in option:
                yield from _forms(option)
    elif "enum" in schema or "const" in schema:
        yield from map(_code, schema.get("enum") or [schema["const"]])
    elif schema.get("type") == "array":
        yield "list" + _of(schema.get("items") or schema["prefixItems"][0])
    elif "additionalProperties" in schema:
        yield "mapping" + _of(schema["additionalProperties"])
    elif "pattern" not in schema and schema.get("type") in _PLAIN:
        yield _PLAIN[schema["type"]]


def _of(items: dict[str, Any]) -> str:
    forms = list(dict.fromkeys(_forms(items)))
    return f" of {_PLURALS.get(forms[0], forms[0])}" if len(forms) == 1 else f" of ({', '.join(forms)})"


def _takes(schema: dict[str, Any]) -> str:
    return ", ".join(dict.fromkeys(_forms(schema)))


def _default(setting: dict[str, Any]) -> str:
    """Return a default that can be typed as it is. An empty one, or the inner form of a value, cannot."""
    default = setting.get("default")
    if default in (None, "", [], {}) or isinstance(default, dict):
        return ""
    return "" if isinstance(default, list) and isinstance(default[0], list) else _code(default)


def _section(title: str, definition: dict[str, Any]) -> Iterator[str]:
    yield f"\n### {title}\n"
    if "properties" not in definition:
        yield f"One of: {_takes(definition)}. A mapping gives the numbers at each point of a scan with one axis."
        return
    yield f"{' '.join(definition['description'].split())}\n\n| Key | Takes | Default | Meaning |\n|---|---|---|---|"
    required = definition.get("required", ())
    for key in sorted(definition["properties"], key=lambda key: (key not in required, key in _COMMON)):
        setting = definition["properties"][key]
        default = "required" if key in required else _default(setting)
        yield f"| `{key}` | {_takes(setting)} | {default} | {setting['description']} |"


def config_reference(schema: dict[str, Any]) -> str:
    definitions = {"": schema, **schema["$defs"]}
    if untitled := definitions.keys() - TITLES.keys():
        raise KeyError(f"give these a title in OUTLINE: {', '.join(untitled)}")
    lines = [INTRODUCTION.rstrip()]
    for heading, titles in OUTLINE.items():
        lines.append(f"\n## {heading}")
        for name, title in titles.items():
            lines += _section(title, definitions[name])
    return "\n".join(lines) + "\n"
