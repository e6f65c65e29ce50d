"""A toy scan on the Slurm of scripts/slurm. LIMITSCAN_ON_SLURM names a `limitscan` that has the Slurm plugin."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from pipeline.support import ROOT, assert_same_tables, command, counting, facts, pausing, toy_scan, wait_for, write

PROGRAM = os.environ.get("LIMITSCAN_ON_SLURM")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PROGRAM, reason="LIMITSCAN_ON_SLURM is not set")]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
ON_SLURM = [
    *("--profile", "slurm", "--"),
    *("--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "1"),
    *("--seconds-between-status-checks", "1"),
]


def limitscan(*arguments):
    return command(*arguments, program=[PROGRAM], env=ENVIRONMENT)


def slurm(*arguments):
    return command(*arguments, program=[]).stdout


def jobs(out, form):
    """Return the jobs that were submitted for this output folder, oldest first."""
    lines = slurm("squeue", "--noheader", "--states=all", "--sort=i", f"--format=%Z|{form}").splitlines()
    return [line.split("|")[1:] for line in lines if out in Path(line.split("|")[0]).parents]


def costly_point():
    """Return a config whose toys take much longer than a job should. It takes more than two chunks to share them."""
    config = toy_scan(points=1, precision=0.003, cluster={"minutes_per_job": 0.003})
    shifts = np.random.default_rng(1).normal(0, 0.1, (150, 100))
    shapes = {f"s{k}": {"up": (5 + shift).tolist(), "down": (5 - shift).tolist()} for k, shift in enumerate(shifts)}
    background = {"yields": [5] * 100, "uncertainties": shapes}
    config["channels"]["sr"] = {"observed": [5] * 100, "signal": [1] * 100, "backgrounds": {"b": background}}
    return config


def test_toys_shared_among_jobs_give_the_tables_of_a_local_run(tmp_path):
    config = write(tmp_path, costly_point())
    out = tmp_path / 'a b "$(touch pwned)" {mass}'
    limitscan("run", config, "--out", tmp_path / "local")
    limitscan("run", config, "--out", out, *ON_SLURM, "--default-resources", "slurm_partition=other")
    assert_same_tables(out, tmp_path / "local")
    assert any("rule_toys" in comment for (comment,) in jobs(out, "%k"))
    assert {tuple(job) for job in jobs(out, "%P|%T")} == {("other", "COMPLETED")}
    assert not list(tmp_path.rglob("pwned"))


def test_a_job_that_is_cancelled_or_out_of_time_is_retried_with_more(tmp_path):
    points = 120
    config = write(tmp_path, counting({k: 3 + k / 7 for k in range(points)}))
    out, pause = tmp_path / "out", tmp_path / "pause"
    log = out / ".limitscan/run/logs/cls-0-1.log"

    def at_work(attempt):
        """Return the attempt's job, once it has a result. Each attempt starts a new log."""
        wait_for(lambda: process.poll() is not None or len(jobs(out, "%i")) == attempt, pause=0.5)
        wait_for(lambda: process.poll() is not None or has_result())
        assert process.poll() is None, "the scan ended before it could be disturbed"
        return jobs(out, "%i")[-1][0]

    def has_result():
        with suppress(FileNotFoundError):
            return ": done" in (text := log.read_text()) and "Terminated" not in text

    with subprocess.Popen(
        [PROGRAM, "run", config, "--out", out, *ON_SLURM], env=pausing(ENVIRONMENT, pause)
    ) as process:
        try:
            slurm("scancel", at_work(1))
            slurm("scontrol", "update", f"JobId={at_work(2)}", "EndTime=now+1")
            at_work(3)
            pause.unlink()
            assert process.wait(timeout=900) == 0
        finally:
            process.terminate()
    states, memory = zip(*jobs(out, "%T|%m")[:3], strict=True)
    assert states == ("CANCELLED", "TIMEOUT", "COMPLETED")
    assert len(set(memory)) == 3
    assert facts(out).items() >= {"computed": points, "failed": 0}.items()
    assert log.read_text().count(": done") <= points - 2  # the last attempt kept what the others had done
    limitscan("run", config, "--out", tmp_path / "local")
    assert_same_tables(out, tmp_path / "local")


def test_the_example_with_its_two_scans_follows_one_mass(tmp_path):
    def run():
        """Return the comments of the jobs that this run submits."""
        known, on_slurm = len(jobs(tmp_path, "%k")), ["--profile", ROOT / "workflow/profiles/slurm", *ON_SLURM[3:]]
        command(*on_slurm, program=[Path(PROGRAM).with_name("snakemake")], env=ENVIRONMENT, cwd=folder)
        return sorted(comment for (comment,) in jobs(tmp_path, "%k")[known:])

    folder = shutil.copytree(ROOT / "workflow/example", tmp_path / "example")
    run()
    assert "are excluded" in (folder / "results/abstract.txt").read_text()
    (folder / "cards/2000.txt").write_text("mass 2000 k_factor 1.00003\n")
    ours, projected, simulated = run()
    assert "rule_limits_cls" in ours and "rule_projection_cls" in projected
    assert simulated == "rule_simulate_wildcards_2000"
    for name in ("scan", "projection"):
        assert facts(folder / "results" / name)["computed"] == 1
        limitscan("run", folder / f"{name}.yaml", "--out", tmp_path / name)
        assert_same_tables(folder / "results" / name, tmp_path / name)
