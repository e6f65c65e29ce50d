"""The inputs of cases.yaml give their right values, or are refused."""

from pathlib import Path

import pytest
import yaml

from limitscan import InputError, load
from limitscan.dispatch import compute

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text())


def cases(key):
    return [pytest.param(case, id=case["name"]) for case in CASES if key in case]


def scan_of(case, folder):
    (folder / "scan.yaml").write_text(case["config"])
    return load(folder / "scan.yaml")


@pytest.mark.parametrize("case", cases("refuse"))
def test_refused(case, tmp_path):
    with pytest.raises(InputError) as refusal:
        list(scan_of(case, tmp_path).models())
    for word in ["scan.yaml", *case["refuse"]]:
        assert word in str(refusal.value)


@pytest.mark.parametrize("case", cases("rows"))
def test_right_value(case, tmp_path):
    scan = scan_of(case, tmp_path)
    for wanted in map(dict, case["rows"]):
        model = scan.model(mass=wanted.pop("mass", 100))
        method, settings = scan.methods[wanted.pop("method", next(iter(scan.methods)))]
        row = compute(method, model, settings).tables()["limits"]
        for column, value in wanted.items():
            assert row[column] == [value if isinstance(value, str) else pytest.approx(value, rel=case["rtol"])], column
