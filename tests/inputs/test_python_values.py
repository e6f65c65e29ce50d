"""Values from a user's own function."""

import sys

import pytest
from by_hand import expected, refusal, scan_in

from limitscan.config.document import parse_yaml
from limitscan.config.values import has_volatile_function


def config(more="", points="{mass: [100, 200]}"):
    signal = f"{{python: model.py, function: events{more}}}"
    return f"points: {points}\nchannels: {{sr: {{observed: [0, 0], signal: {signal}, backgrounds: {{}}}}}}\n"


def signals(scan):
    return [expected(model, mu=1).tolist() for _, _, model in scan.models()]


@pytest.mark.parametrize(
    "code",
    [
        "def events(mass): return [mass, 1]",
        "import numpy as np\ndef events(**point): return np.array([point['mass'], 1], 'f4')",
        "import pandas as pd\ndef events(mass, lumi=1): return pd.Series([mass, lumi])",
        "import numpy as np\nevents = lambda half: (np.float64(2 * half), np.int64(1))",
        "from dataclasses import dataclass\n@dataclass\nclass A:\n x: 'int'\ndef events(mass): return mass, A(1).x",
        "def events(mass): return mass, 1\nif __name__ == '__main__': raise SystemExit",
    ],
)
def test_a_function_gets_the_coordinates_that_it_names(tmp_path, code):
    scan = scan_in(tmp_path, config() + "derived: {half: mass / 2}", model_py=code)
    assert signals(scan) == [[100, 1], [200, 1]]


def test_it_is_called_once_for_each_value_of_those(tmp_path):
    code = "calls = []\ndef events(kind):\n calls.append(kind)\n return len(kind), len(calls)"
    scan = scan_in(tmp_path, config(points="{kind: [a, bb], mass: [1, 2]}"), model_py=code)
    assert signals(scan) == [[1, 1], [1, 1], [2, 2], [2, 2]]


def test_any_value_may_be_one(tmp_path):
    text = """points: {mass: [100]}
channels:
  sr:
    observed: {python: model.py, function: seen}
    signal: {yields: 2, uncertainties: {pdf: {python: model.py, function: pdf}}}
    backgrounds: {}
theories: {A: {values: {python: model.py, function: seen}}}"""
    scan = scan_in(tmp_path, text, model_py="def seen(): return 3\ndef pdf(mass): return f'{mass / 2}%'")
    assert scan.model().channels[0].observed == scan.theories["A"].values == [3]
    assert expected(scan.model(), mu=1, pdf=1) == [3]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def events(mass):\n return 1, 1 / (200 - mass)", "model.py, line 2, at mass 200: ZeroDivisionError"),
        ("import json\ndef events(mass):\n json.loads('')", "model.py, line 3, at mass 100: JSONDecodeError"),
        ("import helper\ndef events(mass): helper.fail()", "helper.py, line 2, at mass 100: KeyError: 7"),
        ("import sys\ndef events(mass): sys.exit(0)", "model.py, line 2, at mass 100: SystemExit"),
        ("x = 1\ndef events(mass) return", "model.py, line 2: SyntaxError"),
        ("\nimport no_such_module", "model.py, line 2: ModuleNotFoundError"),
        ("def event(mass): pass", "model.py has no function events. Did you mean event?"),
        ("def events(m): pass", "events takes m, which is no coordinate"),
        ("def events(m=100): pass", "events takes none of the coordinates"),
        ("def events(mass): pass", "(model.py, events) at mass 100: it returns nothing"),
        ("def events(mass): return 1, float('nan')", "at mass 100: bin 2: 'nan' is not a finite number"),
        ("def events(mass): return [[1, 2]]", "at mass 100: bin 1: give one number for each bin"),
        ("def events(mass): return 1", "at mass 100 has 1 bins, but observed has 2"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_point(tmp_path, code, words):
    message = refusal(tmp_path, config(), model_py=code, helper_py="def fail():\n {}[7]")
    assert message.startswith("scan.yaml: channels.sr.signal") and words in message


def test_modules_beside_it_are_inputs_and_do_not_outlast_the_scan(tmp_path):
    code, path = "def events(mass):\n import helper\n return mass, helper.K", list(sys.path)
    for k in (1, 2):
        scan = scan_in(tmp_path, config(", depends: []"), model_py=code, helper_py=f"K = {k}")
        assert signals(scan) == [[100, k], [200, k]]
    assert {file.name for file in scan.sources.files} == {"scan.yaml", "model.py", "helper.py"}
    assert sys.path == path and "helper" not in sys.modules


def test_without_depends_it_may_read_anything(tmp_path):
    code, listed = "def events(mass): return 1, 1", config(", depends: ['{mass}.txt']")
    assert scan_in(tmp_path, config(), model_py=code).sources.is_volatile
    assert has_volatile_function(parse_yaml(config())) and not has_volatile_function(parse_yaml(listed))
    assert "cannot read 200.txt" in refusal(tmp_path, listed, **{"100_txt": "a"})
    scan = scan_in(tmp_path, listed, **{"200_txt": "b"})
    list(scan.models())
    assert not scan.sources.is_volatile
    assert {"100.txt", "200.txt"} < {file.name for file in scan.sources.files}
