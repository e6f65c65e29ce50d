import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from limitscan import load
from limitscan.inputs.schema import config_schema
from limitscan.inputs.summary import summarise

ROOT = Path(__file__).parents[2]
EXAMPLES = [ROOT / "config/config.yaml", *sorted(ROOT.glob("config/examples/**/*.yaml"))]
SCHEMA = json.loads((ROOT / "config/config.schema.json").read_text())


def schema_errors(text):
    document = json.loads(json.dumps(yaml.safe_load(text)))
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(document)]


def keys_by_section(schema):
    return {name: sorted(part.get("properties", ())) for name, part in {"": schema, **schema["$defs"]}.items()}


def test_the_schema_is_up_to_date():
    """Renew it with: python -m limitscan.inputs.schema > config/config.schema.json"""
    # Only the keys are compared, since the rest is worded differently by each version of pydantic.
    assert keys_by_section(SCHEMA) == keys_by_section(config_schema())


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_fits_the_schema_and_builds(path):
    assert schema_errors(path.read_text()) == []
    scan = load(path)
    assert summarise(scan).startswith(f"{scan.name}: {len(scan.points)} point")


def test_the_schema_notices_misspelt_keys():
    text = EXAMPLES[0].read_text()
    for right, wrong in [("backgrounds", "backgrouds"), ("cl: 0.95", "lc: 0.95"), ("step:", "stpe:")]:
        assert schema_errors(text.replace(right, wrong))


def test_check_lists_what_channels_share():
    assert "shared by ee, mumu: lumi, pdf, top_cross_section" in summarise(load(EXAMPLES[0]))
