import re
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[2]


def test_the_python_examples_print_what_they_say(monkeypatch):
    monkeypatch.chdir(ROOT)
    matplotlib.use("agg")
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/methods.md").read_text(), re.DOTALL))
    printed = []
    exec(code, {"print": printed.append})
    claims = re.findall(r"^print\(.*?\)(?:  # (.*))?$", code, re.MULTILINE)
    assert len(claims) == len(printed) > 8
    for claim, value in zip(claims, printed, strict=True):
        if claim and not isinstance(value, str):
            assert value == pytest.approx(float(claim), abs=10.0 ** -len(claim.partition(".")[2]))
        elif claim:
            assert value == claim
