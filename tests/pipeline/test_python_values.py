"""A scan whose signal comes from a user's function is never stale."""

import pytest
from pipeline.support import command, counting, facts, limits, write

MODEL = """\
from pathlib import Path

def events(mass):
    return float((Path(__file__).parent / "yield.txt").read_text()) if mass > 100 else 4
"""


@pytest.mark.parametrize("more", [{}, {"depends": ["yield.txt"]}], ids=["anything", "depends"])
@pytest.mark.slow
def test_what_a_function_reads_is_noticed(tmp_path, more):
    config = counting({100: 0, 200: 0}, figures={"views": []})
    config["channels"]["sr"]["signal"] = {"python": "model.py", "function": "events"} | more
    path, out = write(tmp_path, config), tmp_path / "out"
    (tmp_path / "model.py").write_text(MODEL)
    for events in (2, 8):
        (tmp_path / "yield.txt").write_text(str(events))
        command("run", path, "--out", out)
        first, second = limits(out).observed
        assert first / second == pytest.approx(events / 4, rel=1e-3)
    assert facts(out)["computed"] == 1
