"""The JSON Schema of a config, for editors. `python -m limitscan.inputs.schema` prints it."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from limitscan.config.descriptions import descriptions
from limitscan.config.methods import METHODS
from limitscan.config.scan import Config
from limitscan.inputs.channels.reader import KINDS, TYPED, reader_class


class _AsWritten(GenerateJsonSchema):
    """Describes what may be typed, which is more than the types that it is turned into."""

    def float_schema(self, schema: Any) -> dict[str, Any]:
        # `95%`; `1e-45`, which YAML 1.1 takes for text; and a cell of `for_each`.
        return {"anyOf": [super().float_schema(schema), {"type": "string", "pattern": "^[-+−±]?[0-9.{]"}]}

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        inner = super().function_before_schema(schema)
        if "properties" in inner:
            return inner
        # A lone item stands for a list of one, and a name may look like a number.
        return {"anyOf": [inner, inner.get("items", inner), {"type": ["string", "number", "boolean"]}]}

    def model_schema(self, schema: Any) -> dict[str, Any]:
        described = super().model_schema(schema)
        for key, text in descriptions(schema["cls"]).items():
            described["properties"].get(key, {})["description"] = text
        return described

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def config_schema() -> dict[str, Any]:
    kinds = [reader_class(module).Settings for module in dict.fromkeys((TYPED, *KINDS.values()))]
    by_method = {name: method.settings for name, method in METHODS.items()}
    models: list[type[BaseModel]] = [Config, *kinds, *by_method.values()]
    references, schema = models_json_schema([(model, "validation") for model in models], schema_generator=_AsWritten)
    definitions = schema["$defs"]
    config = definitions.pop("Config")
    for name, settings in by_method.items():
        definitions[settings.__name__]["properties"]["method"] = {
            "enum": [name],
            "description": "The method. It is needed only if the entry's key is a label of your own.",
        }
    channels = [references[kind, "validation"] for kind in kinds]
    methods = {name: {"anyOf": [references[s, "validation"], {"type": "null"}]} for name, s in by_method.items()}
    config["properties"]["channels"] = {
        "description": config["properties"]["channels"]["description"],
        "type": "object",
        "minProperties": 1,
        "additionalProperties": {"anyOf": channels},
    }
    config["properties"]["methods"] = {
        "description": config["properties"]["methods"]["description"],
        "type": ["object", "array", "string"],
        "additionalProperties": {"anyOf": list(methods.values())},
    }
    text = json.dumps([config, definitions])
    definitions = {name: part for name, part in definitions.items() if f'"#/$defs/{name}"' in text}
    return {"$schema": _AsWritten.schema_dialect, **config, "title": "limitscan config", "$defs": definitions}


if __name__ == "__main__":
    print(json.dumps(config_schema(), indent=1))
