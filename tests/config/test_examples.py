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


def described_keys(schema):
    sections = {"": schema, **schema["$defs"]}
    return {
        (name, key): setting.get("description")
        for name, section in sections.items()
        for key, setting in section.get("properties", {}).items()
    }


def test_the_schema_is_up_to_date():
    """Renew it with scripts/docs, or with: python scripts/manual/references.py"""
    # Only keys and descriptions are compared, since the rest is worded differently by each version of pydantic.
    assert described_keys(SCHEMA) == described_keys(config_schema())


def test_every_setting_has_a_description():
    """Write it as a docstring below the field."""
    assert [key for key, description in described_keys(config_schema()).items() if not description] == []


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
