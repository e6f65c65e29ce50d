"""Runs that add points. tests/outputs/test_refinement.py tests which points are chosen."""

import shutil
from math import log

import pytest
from pipeline.support import (
    ROOT,
    assert_same_tables,
    command,
    counting,
    facts,
    jobs_of,
    limits,
    missing,
    run_here,
    snakemake,
    write,
)

from limitscan.pipeline.plan.state import State
from limitscan.pipeline.store.clean import clean


def falling(signal=None, **more):
    config = counting(points={"mass": [100, 500, 900]}, refine={"tolerance": "0.5%"}, figures={"points": []}, **more)
    config["channels"]["sr"]["signal"] = signal or {"formula": "100 * exp(-mass / 200)"}
    return config


def test_the_edges_are_bracketed_and_a_rerun_computes_nothing(tmp_path):
    config, out = write(tmp_path, falling()), tmp_path / "out"
    run_here(config, out)
    table = limits(out)
    assert facts(out)["computed"] == len(table) < 15
    for curve in ("observed", "expected"):
        # The limit on the yield is the same at every mass, which gives the edge in closed form.
        edge = 100 - 200 * log(table[curve][0])
        below, above = table.mass[table[curve] < 1].max(), table.mass[table[curve] >= 1].min()
        assert above - 0.005 * 800 <= below <= edge <= above
    assert State(config, out).is_up_to_date()
    assert "Dropped 0 " in clean(State(config, out))
    assert len(run_here(config, out)) == 1
    assert (facts(out)["computed"], missing(config, out)) == (0, 0)
    assert limits(out).equals(table)


def test_after_an_edit_the_points_are_those_of_a_fresh_run(tmp_path):
    run_here(write(tmp_path, falling()), tmp_path / "out")
    config = write(tmp_path, falling({"formula": "300 * exp(-mass / 200)"}))
    for name, slots in (("out", 1), ("fresh", 3)):
        run_here(config, tmp_path / name, slots=slots)
    assert_same_tables(tmp_path / "out", tmp_path / "fresh")
    run_here(write(tmp_path, falling() | {"refine": None}), tmp_path / "out")
    assert list(limits(tmp_path / "out").mass) == [100, 500, 900]


def test_diagnostics_stay_at_the_middle_of_the_configs_own_points(tmp_path):
    methods = {"cls": {"calculator": "asymptotic"}, "diagnostics": {"at": "middle"}}
    run_here(write(tmp_path, falling(methods=methods)), tmp_path / "out")
    assert "Dropped 0 " in clean(State(tmp_path / "scan.yaml", tmp_path / "out"))


@pytest.mark.parametrize(
    ("signal", "words"),
    [({100: 60, 500: 8, 900: 1}, "has nothing for mass"), ({"table": "s{mass}.csv", "column": "s"}, "they need s")],
)
@pytest.mark.slow
def test_without_a_signal_at_the_next_points_the_others_are_published(tmp_path, signal, words):
    for mass, events in {100: 60, 500: 8, 900: 1}.items():
        (tmp_path / f"s{mass}.csv").write_text(f"s\n{events}\n")
    config, out = write(tmp_path, falling(signal)), tmp_path / "out"
    assert words in command("run", config, "--out", out, expect=1).stdout
    assert list(limits(out).status) == ["ok"] * 3
    assert not State(config, out).is_up_to_date()


@pytest.mark.slow
def test_the_example_simulates_the_added_points_and_follows_each_of_them(tmp_path):
    shutil.copytree(ROOT / "workflow/example", tmp_path, dirs_exist_ok=True)
    out = tmp_path / "results/scan"
    snakemake(tmp_path)
    table = limits(out)
    assert {float(path.stem) for path in tmp_path.glob("signals/*")} == set(table.mass)
    below, above = table.mass[table.observed < 1].max(), table.mass[table.observed >= 1].min()
    quoted = float((tmp_path / "results/abstract.txt").read_text().split()[2])
    assert above - 0.005 * 1500 <= below <= quoted <= above
    assert "Nothing to be done" in snakemake(tmp_path).stderr

    # The card of one added point is edited, and it then comes out a little different.
    card = tmp_path / f"cards/{below:g}.txt"
    card.write_text(card.read_text().replace("k_factor 1", "k_factor 1.00003"))
    jobs = jobs_of(snakemake(tmp_path))
    assert [job for job in jobs if job.startswith("simulate")] == [f"simulate mass={below:g}"]
    assert "abstract" in jobs
    assert facts(out)["computed"] == 1
    assert list(limits(out).mass[limits(out).observed != table.observed]) == [below]
    assert "Nothing to be done" in snakemake(tmp_path).stderr
