"""The inputs of hard_cases/cases.yaml give their right values or, where a case allows it, are refused."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from limitscan import InputError, load
from limitscan.dispatch import compute

FOLDER = Path(__file__).with_name("hard_cases")
CASES = yaml.safe_load((FOLDER / "cases.yaml").read_text())


def cases(key):
    return [pytest.param(case, id=f"{case['stage']}: {case['name']}") for case in CASES if key in case]


def config_of(case, folder):
    shutil.copytree(FOLDER / "files", folder / "files")
    for name, text in (case.get("files", {}) | {"scan.yaml": case["config"]}).items():
        (folder / name).write_text(text)
    return folder / "scan.yaml"


def row_of(scan, wanted, table):
    coordinates = {axis: wanted.pop(axis) for axis in scan.axes if axis in wanted}
    model = scan.model(wanted.pop("combination", None), **coordinates)
    method, settings = scan.methods[wanted.pop("method", next(iter(scan.methods)))]
    return {column: cells[0] for column, cells in compute(method, model, settings).tables()[table].items()}


@pytest.mark.parametrize("case", cases("rows"))
def test_right_value(case, tmp_path):
    rows = list(map(dict, case["rows"]))
    try:
        scan = load(config_of(case, tmp_path))
        found = [row_of(scan, wanted, case.get("table", "limits")) for wanted in rows]
    except InputError as refusal:
        assert all(word in str(refusal) for word in case.get("or_refuse", [None])), refusal
        return
    for row, wanted in zip(found, rows, strict=True):
        for column, value in wanted.items():
            if isinstance(value, list):
                assert value[0] <= row[column] <= value[1], column
            else:
                assert row[column] == pytest.approx(value, rel=case["rtol"]), column


@pytest.mark.parametrize("case", cases("never_says"))
def test_no_output_says_it(case, tmp_path):
    out = tmp_path / "out"
    command = [sys.executable, "-m", "limitscan", "run", config_of(case, tmp_path), "--out", out]
    run = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == 0 or (run.returncode == 2 and all(word in run.stderr for word in case["or_refuse"]))
    written = [path.read_text() for path in out.rglob("*") if path.suffix in (".csv", ".json", ".yaml", ".txt", ".tex")]
    assert not [text for text in (run.stdout, run.stderr, *written) if case["never_says"] in text]
