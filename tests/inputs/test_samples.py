"""The made-up files in tests/samples, against what Combine and pyhf make of them."""

import json
from pathlib import Path

import pytest
from made_up_cards import limits, yields

import limitscan

SAMPLES = Path(__file__).parents[1] / "samples"
COMBINE = json.loads((SAMPLES / "yields.json").read_text())
# The observed and the five expected limits of pyhf 0.7.6, with the codes code4 and code4p.
PYHF = {300: [1.0435, 0.4918, 0.6748, 0.9690, 1.4163, 2.0185], 600: [1.8544, 0.6740, 0.9556, 1.4362, 2.2193, 3.3472]}


@pytest.mark.parametrize(("card", "point"), [(card, point) for card, points in COMBINE.items() for point in points])
def test_a_card_expects_what_combine_s_model_does(card, point):
    model = limitscan.load({"points": {"mass": 250}, "channels": {"c": {"datacard": SAMPLES / card}}}).model()
    values = dict(point["at"])
    assert yields(model, values.pop("r"), **values) == pytest.approx(point["expected"], rel=1e-5)


@pytest.mark.parametrize("mass", PYHF)
def test_a_workspace_gives_the_limits_of_pyhf(mass):
    entry = {"histfactory": SAMPLES / "background.json", "patchset": SAMPLES / "patchset.json"}
    assert limits(limitscan.load({"channels": {"w": entry}}).model(mass=mass)) == pytest.approx(PYHF[mass], rel=2e-3)
