"""A scan between a user's own rules."""

import json
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest
import yaml
from pipeline.support import (
    ROOT,
    WAYS,
    command,
    counting,
    jobs_of,
    limits,
    plan_here,
    run_command,
    run_here,
    snakemake,
    tree,
    write,
)

from limitscan.pipeline.plan.files import early_files
from limitscan.pipeline.plan.reading import ConfigReader
from limitscan.pipeline.workflow import Scan

SIMULATE = """
import limitscan

rule all:
    input: TARGETS

rule simulate:
    input: lambda wildcards: [card for card in [f"cards/{wildcards.mass}.txt"] if os.path.exists(card)]
    output: "signals/{mass}.csv"
    shell: "(echo s; cat {input} /dev/null | grep . || echo $((6000 / {wildcards.mass}))) > {output}"
"""
MODULE = """
module NAME:
    snakefile: limitscan.SNAKEFILE
    config: {"scan": "NAME.yaml", "out": "results/NAME"}

use rule * from NAME as NAME_*
"""


def simulated(**more):
    config = counting(figures={"views": [], "points": []}, **more)
    config["channels"]["sr"]["signal"] = {"table": "signals/{mass}.csv", "column": "s"}
    return config


def workflow(folder, targets, *scans, more=""):
    modules = "".join(MODULE.replace("NAME", name) for name in scans)
    (folder / "Snakefile").write_text(SIMULATE.replace("TARGETS", repr(targets)) + modules + more)


def test_the_files_of_a_config_are_found_before_they_exist(tmp_path):
    config = counting({100: 1, 62.5: 1}, derived={"root": "sqrt(mass)"})
    config["channels"] |= {
        "card": {"datacard": "card_{mass}.txt"},
        "shape": {"observed": {"root": "data.root", "histogram": "h{mass}"}, "signal": {"table": "s{mass:.1f}.csv"}},
        "between": {"interpolate": True, "signal": {"table": "simulated_{mass}.csv"}},
        "own": {"signal": {"python": "model.py", "function": "f", "depends": ["xs.dat"]}},
    }
    for name in ("card_62p5.txt", "simulated_50.csv"):
        (tmp_path / name).touch()
    config |= {"points": {"mass": [62.5, 80, 100]}, "drop_points": [{"mass": 80}]}
    assert set(early_files(ConfigReader(write(tmp_path, config)))) == {
        *("card_62p5.txt", "card_100.txt", "data.root", "s62.5.csv", "s100.0.csv"),
        *("simulated_50.csv", "model.py", "xs.dat"),
    }


def test_jobs_of_one_point_are_named_by_it_and_can_be_run_by_hand(tmp_path):
    config = write(tmp_path, counting({62.5: 4, 750: 6}, cluster={"points_per_job": 1}))
    folder, first = plan_here(config, tmp_path / "out")
    assert list(first.jobs) == ["cls-0-mass_62.5", "cls-0-mass_750"]
    run_here(config, tmp_path / "out")
    assert "mass 750, cls: done" in command("step", "job", folder.jobs / "cls-0-mass_750.plan", "--again").stdout


@pytest.mark.parametrize("folder", [ROOT, ROOT / "workflow/example"], ids=["top", "example"])
def test_the_workflows_are_clean_by_snakemakes_lint(tmp_path, folder):
    assert "good condition" in snakemake(tmp_path, "--snakefile", folder / "Snakefile", "--lint").stderr


def test_an_outdated_scan_gives_snakemake_a_newer_input_and_writes_no_file(tmp_path, monkeypatch):
    run_here(write(tmp_path, counting()), tmp_path / "out")
    monkeypatch.setattr(sys, "argv", ["snakemake"])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    scan = Scan({"scan": write(tmp_path, counting({100: 5})), "out": tmp_path / "out"}, None, alone=False)
    before = tree(tmp_path)
    assert scan.is_outdated
    assert Path(*scan.newer_file(None)).stat().st_mtime > scan.folder.outdated.stat().st_mtime
    assert tree(tmp_path) == before


@pytest.mark.parametrize("spell", [json.dumps, yaml.safe_dump])
def test_a_workflow_whose_config_is_a_scan_needs_no_key(tmp_path, monkeypatch, capsys, spell):
    """That is how the workflow catalog deploys one."""
    config = json.loads(json.dumps(counting({100: 1e-7}, name="mine"), sort_keys=True))
    write(tmp_path / "config", {}, "config.yaml").write_text(spell(config))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["snakemake"])
    assert Scan(config, None, alone=False).inputs(None) == ["config/config.yaml"]
    with pytest.raises(SystemExit):
        Scan(config | {"blind": True}, None, alone=False)
    assert "never merged" in capsys.readouterr().err


@pytest.mark.slow
def test_two_scans_follow_their_simulation_point_by_point(tmp_path):
    write(tmp_path, simulated(cluster={"points_per_job": 1}), "one.yaml")
    write(tmp_path, simulated(points={"mass": [300, 400]}), "two.yaml")
    paper = 'rule paper:\n    input: "results/one/curves.parquet", "results/two/limits.csv"\n    output: touch("paper")'
    workflow(tmp_path, ["paper"], "one", "two", more=paper)
    (tmp_path / "cards").mkdir()
    (tmp_path / "cards/200.txt").write_text("30\n")
    snakemake(tmp_path)
    before = limits(tmp_path / "results/one").observed
    assert list(limits(tmp_path / "results/two").mass) == [300, 400]
    assert "Nothing to be done" in snakemake(tmp_path).stderr

    (tmp_path / "cards/200.txt").write_text("15\n")
    assert jobs_of(snakemake(tmp_path)) == [
        *("all", "one_cls job=cls-0-mass_200", "one_next_round round=1", "one_plan", "one_publish"),
        *("paper", "simulate mass=200"),
    ]
    assert list(limits(tmp_path / "results/one").observed / before) == pytest.approx([1, 2, 1], rel=1e-3)

    # Snakemake has lost its metadata, the results are dated tomorrow, and the edit keeps the file's size and date.
    for path in tree(tmp_path / "results/two"):
        os.utime(path, (time.time() + 86400,) * 2)
    shutil.rmtree(tmp_path / ".snakemake")
    date = (signal := tmp_path / "signals/400.csv").stat().st_mtime_ns
    signal.write_text("s\n20\n")
    os.utime(signal, ns=(date, date))
    assert "paper" in jobs_of(snakemake(tmp_path))
    assert limits(tmp_path / "results/two").observed.nunique() == 1
    assert "Nothing to be done" in snakemake(tmp_path).stderr


@pytest.mark.slow
def test_an_included_scan_waits_for_its_table_of_points(tmp_path):
    write(tmp_path, simulated(points={"table": "grid.csv"}))
    more = """
rule grid:
    output: "grid.csv"
    shell: "printf 'mass\\\\n150\\\\n250\\\\n' > {output}"

config["scan"] = "scan.yaml"
include: limitscan.SNAKEFILE
"""
    workflow(tmp_path, ["results/scan/limits.parquet"], more=more)
    snakemake(tmp_path)
    assert list(limits(tmp_path / "results/scan").mass) == [150, 250]
    assert "Nothing to be done" in snakemake(tmp_path).stderr


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_looking_at_the_workflow_changes_no_file_of_a_run(tmp_path, way):
    config, out = write(tmp_path, counting(cluster={"points_per_job": 1})), tmp_path / "out"
    command(program=run_command(way, config, out), cwd=tmp_path)
    before = tree(out)

    def look(*options):
        done = command(program=run_command(way, config, out, *options), cwd=tmp_path)
        assert tree(out) == before
        return done.stdout + done.stderr

    assert "cls-0-mass_200" in look("--dag", "dot")
    assert "limits.parquet" in look("--summary")
    assert "good condition" in look("--lint")
    look("--report", "mine.html")
    assert "limits.csv" in (tmp_path / "mine.html").read_text()
    write(tmp_path, counting({100: 5}))
    assert re.search("Would compute 1 of 1|checkpoint plan", look("-n"))
    assert "plan" in look("--dag", "dot")
    assert "update pending" in look("--summary")
    look("--report", "mine.html")
