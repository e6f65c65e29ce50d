"""`limitscan diff` on made-up runs."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from made_up_runs import grid, limit_rows, make_run

from limitscan.cli.commands import main
from limitscan.outputs.presentation import Provenance, Quantity

PNG = {"figures": {"formats": ["png"]}}


def diff(tmp_path, status=0):
    done = CliRunner().invoke(main, ["diff", str(tmp_path / "old"), str(tmp_path / "new")], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def test_it_names_the_changed_inputs_and_limits(tmp_path):
    before, after = {"mass": [1.0, 2.0, 3.0, 4.0]}, {"mass": [2.0, 3.0, 4.0, 5.0, 6.0]}
    old = Provenance({"channels": {"sr": {"observed": 3, "gone": 1}}}, {"a.csv": "1", "b.csv": "2"}, {"numpy": "1"})
    new = Provenance({"channels": {"sr": {"observed": 4}}}, {"a.csv": "9", "b.csv": "2", "c.csv": "3"}, {"numpy": "2"})
    make_run(tmp_path / "old", before, limit_rows(before, [1, 0.8, 2, 3]), provenance=old)
    rows = limit_rows(after, [0.8, 2, np.nan, 1, 1], [1.2, 2, 1, 1, 1])
    make_run(tmp_path / "new", after, rows, provenance=new, **PNG)
    assert diff(tmp_path).splitlines()[:-1] == [
        "Config",
        "  channels.sr.observed: 3 → 4",
        "  channels.sr.gone: removed 1",
        "Input files",
        "  a.csv: changed",
        "  c.csv: added",
        "Versions",
        "  numpy: 1 → 2",
        "Points",
        "  2 added",
        "  1 removed",
        "all, cls",
        "  observed: changed at 1 of 2 points; new / old is from 1 (mass = 3) to 1.5 (mass = 2)",
        "  expected: the same at 2 points, within their numerical errors",
        "  newly failed at 1 point (first: mass = 4)",
        "  nominal is no longer excluded (observed) at 1 point (first: mass = 2)",
    ]
    assert {path.name for path in (tmp_path / "diff_old_new").iterdir()} == {"ratios.parquet", "ratio_mass_all_cls.png"}
    ratios = pd.read_parquet(tmp_path / "diff_old_new/ratios.parquet").set_index("mass")["observed_ratio"]
    assert ratios.dropna().to_dict() == pytest.approx({2: 1.5, 3: 1})


def test_another_reference_or_other_toys_are_no_change_and_a_plane_gets_a_map(tmp_path):
    points = grid(m1=[1.0, 2.0], m2=[1.0, 2.0])
    make_run(tmp_path / "old", points, limit_rows(points, [2.0] * 4), quantity=Quantity([5.0] * 4, "fb"))
    rows = limit_rows(points, [1.0] * 4, [1.03] * 4, observed_error=0.02)
    make_run(tmp_path / "new", points, rows, quantity=Quantity([10.0] * 4, "fb"), **PNG)
    assert diff(tmp_path).count("the same at 4 points") == 2
    assert (tmp_path / "diff_old_new/ratio_observed_m1_m2_all_cls.png").exists()


def test_folders_that_cannot_be_compared_get_one_message(tmp_path):
    make_run(tmp_path / "old", {"mass": [1.0]}, limit_rows({"mass": [1.0]}, [1.0]))
    assert "new holds no results" in diff(tmp_path, 2)
    make_run(tmp_path / "new", {"m": [1.0]}, limit_rows({"m": [1.0]}, [1.0]))
    assert "has the axes mass" in diff(tmp_path, 2)
