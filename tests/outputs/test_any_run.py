"""Whatever the axes and the results are, the outputs get written: a fault here would cost a user the whole run's."""

import numpy as np
import pandas as pd
import pytest
from made_up_runs import EXPECTED, grid, limit_rows, make_run

from limitscan.outputs.presentation import Quantity, Theory, read_summary
from limitscan.outputs.write import write_outputs

AXES = {
    "none": {},
    "one point": {"m1": [5.0], "m2": [0.0]},
    "line": {"mass": [-1.0, 0.0, 2.0, 3.0]},
    "text": {"model": ["a", "b"], "width": ["narrow", "wide"]},
    "text and line": {"model": ["a", "b"], "mass": [1.0, 10.0, 100.0]},
    "plane": {"mu": [1.0, 2.0, 3.0], "g": [1e-9, 1e-7, 1e-5]},
    "cube": {"m1": [1.0, 2.0], "m2": [1.0, 2.0], "m3": [1.0, 2.0]},
}
LIMITS = {
    "all failed": [np.nan],
    "no sensitivity": [np.inf],
    "all excluded": [0.5],
    "mixed": [0.0, 0.1, 1.0, 1e6, np.inf, np.nan],
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("seed", "axes"), list(enumerate(AXES)))
@pytest.mark.parametrize(("shift", "kind"), list(enumerate(LIMITS)))
def test_outputs_are_written(tmp_path, seed, axes, shift, kind):
    random = np.random.default_rng([seed, shift])
    points = grid(**AXES[axes])
    count = len(next(iter(points.values()), [0]))
    median = random.choice(LIMITS[kind], count)
    rows = limit_rows(
        points, median, cls_observed=np.exp(-3 / (median + 1e-9)), cls_expected=0.04 + 0 * np.sign(median)
    )
    shown = {"figures": {"formats": ["png"]}}
    variant = (seed + shift) % 4
    if variant == 0:
        rows = rows.assign(observed=np.nan, cls_observed=np.nan)
        shown["blind"] = True
    elif variant == 1:
        rows = rows.assign(observed=np.nan, **dict.fromkeys(EXPECTED, np.nan))
        shown["methods"] = {"cls": {"method": "cls", "limit": False}}
    elif variant == 2:
        theory = random.choice([None, 0.0, 1.0, 50.0], count).tolist()
        shown |= {"quantity": Quantity([2.0] * count, "fb"), "theories": {"T": Theory(theory, theory, theory)}}
    else:
        rows = pd.concat([rows.assign(chosen="A"), rows.iloc[1:].assign(combination="A")])
    written = write_outputs(make_run(tmp_path, points, rows, **shown))
    assert all((tmp_path / path).stat().st_size for path in written)
    assert any(path.suffix == ".png" for path in written)
    assert "nan" not in read_summary(tmp_path)
