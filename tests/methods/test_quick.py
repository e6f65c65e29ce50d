import re
import subprocess
import sys

import pytest
from click.testing import CliRunner
from pytest import approx

from limitscan.cli import main


def table(*arguments):
    result = CliRunner().invoke(main, ["count", *arguments])
    assert result.exit_code == 0, result.output
    cells = [re.split(r"\s{3,}", line) for line in result.output.splitlines()]
    return {name: rest for name, *rest in cells}


def test_no_event_on_three_expected():
    rows = table("--observed", "0", "--background", "3", "--cl", "0.9")
    assert rows["classical upper limit"][0] == "empty"
    assert rows["CLs upper limit"][0] == rows["Bayesian upper limit"][0] == "< 2.303"
    assert rows["Feldman-Cousins"][0].startswith("0 to 1.0")


def test_the_closed_forms_agree_with_the_methods():
    def numbers(rows):
        return [float(number) for cells in rows.values() for number in re.findall(r"\d+\.?\d*", " ".join(cells))]

    given = ("--observed", "440", "--background", "400", "--signal", "2", "--cl", "90%")
    known, fitted = table(*given), table(*given, "--background-uncertainty", "0.01%")
    assert numbers(fitted) == approx(numbers(known), rel=0.03, abs=0.4)


@pytest.mark.parametrize(
    "wrong", [["--background", "-1"], ["--background", "nan"], ["--cl", "95"], ["--background-uncertainty", "0.1"]]
)
def test_bad_numbers_are_refused(wrong):
    result = CliRunner().invoke(main, ["count", "--observed", "2", "--background", "3", *wrong])
    assert result.exit_code == 2


def test_a_known_background_needs_no_compiler():
    command = [sys.executable, "-X", "importtime", "-m", "limitscan", "count", "--observed", "2", "--background", "3.5"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "scipy.special" in imported
    assert not re.search(r"numba|pandas|scipy\.stats", imported)
