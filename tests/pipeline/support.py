"""Ways to run a scan: in this process without Snakemake or figures, which is quick, and as a user does.

LIMITSCAN_WAY=limitscan or snakemake sends the tests of reruns and faults through that command, which takes minutes.
"""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from secrets import token_hex
from unittest.mock import patch

import pandas as pd
import yaml

import limitscan
from limitscan.errors import InputError
from limitscan.pipeline.gather import postprocess
from limitscan.pipeline.plan.jobs import Options
from limitscan.pipeline.plan.rounds import first_round, next_round, read_round
from limitscan.pipeline.plan.state import State
from limitscan.pipeline.store.folder import Folder
from limitscan.pipeline.worker import Worker

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "limitscan"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", "2"]
WAY = os.environ.get("LIMITSCAN_WAY")
WAYS = (WAY,) if WAY else ("limitscan", "snakemake")
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(limitscan.__file__).parents[1])}
ASYMPTOTIC = {"cls": {"calculator": "asymptotic"}}


def counting(signal=None, methods=ASYMPTOTIC, **more):
    """Return a config with one counting channel, whose `signal` is given by mass."""
    signal = signal or {100: 4.0, 200: 6.0, 300: 9.0}
    background = {"yields": 28, "uncertainties": {"norm": "10%"}}
    channel = {"observed": 30, "signal": dict(signal), "backgrounds": {"b": background}}
    return {"points": {"mass": list(signal)}, "channels": {"sr": channel}, "methods": dict(methods)} | more


def write(folder, config, name="scan.yaml"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), encoding="utf-8")
    return folder / name


def plan_here(config, out, *, slots=1, cluster=False, force=()):
    """Plan a run's first round, and return its folder and that round."""
    state = State(config, out, lock=True)
    try:
        return state.folder, first_round(state, Options(token_hex(4), slots, cluster, tuple(force)))
    finally:
        state.folder._lock.release(force=True)  # a run holds it until its process ends


def work_here(folder, job):
    Worker(folder.jobs / f"{job}.plan", folder.store).run()


def run_here(config, out, *, slots=1, cluster=False, force=(), draw=False):
    """Do what the workflow's rules do, one job after another. Return the rounds."""
    folder, *rounds = plan_here(config, out, slots=slots, cluster=cluster, force=force)
    options = Options(rounds[0].run, slots, cluster, tuple(force))
    while not rounds[-1].is_last:
        for job in rounds[-1].jobs:
            work_here(folder, job)
        rounds.append(next_round(State(config, out), options, len(rounds)))
    with nullcontext() if draw else patch.object(postprocess, "make_figures", lambda *_: []):
        postprocess.publish(folder, rounds[-1])
    assert "not the figures" not in (trouble := folder.trouble.read_text()), trouble
    return rounds


def run_scan(config, out, *, slots=1, force=(), draw=False):
    """Run a scan here, or by the command that `WAY` names. Return the notes of its first round."""
    if not WAY:
        return run_here(config, out, slots=slots, force=force, draw=draw)[0].notes
    out = out or Path("results", config.stem).absolute()
    program = run_command(WAY, config, out, *["--forcerun", *force] * bool(force))
    done = subprocess.run(program, cwd=config.parent, env=ENVIRONMENT, capture_output=True, text=True, timeout=900)
    if done.returncode:
        raise InputError(done.stdout + done.stderr)
    if "Nothing to be done" in done.stderr:  # which leaves run.json as it was
        assert "Everything is up to date" in command("run", config, "--out", out).stderr
    return read_round(Folder(out), 0).notes if "Computing" in done.stderr else []


def missing(config, out):
    return len(State(config, out).load_refined().missing())


def tree(folder):
    """Return the content and the date of every file, but for Snakemake's own."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".snakemake" not in path.parts)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def run_command(way, config, out, *more):
    """Return the command that runs a scan in one of the `WAYS`. Snakemake keeps notes where it is started."""
    if way == "limitscan":
        return [*COMMAND, "run", str(config), "--out", str(out), "--cores", "2", "--", *more]
    given = ["--configfile", str(config), "--config", f"out={out}"]
    return [*SNAKEMAKE, "--snakefile", str(ROOT / "Snakefile"), *more, *given]


def command(*arguments, program=COMMAND, expect=0, **options):
    options = {"env": ENVIRONMENT, "capture_output": True, "text": True, "timeout": 900} | options
    done = subprocess.run([*program, *map(str, arguments)], **options)
    assert done.returncode == expect, f"{done.stdout}\n{done.stderr}"
    return done


def snakemake(folder, *arguments, **options):
    return command(*arguments, program=[*SNAKEMAKE, "--scheduler", "greedy"], cwd=folder, **options)


def jobs_of(done):
    """Return the rule and the wildcards of each job that was run."""
    jobs = re.findall(r"^local(?:rule|checkpoint) (\w+):\n((?:    .*\n)+)", done.stderr, re.MULTILINE)
    return sorted(" ".join([rule, *re.findall(r"wildcards: (.*)", lines)]) for rule, lines in jobs)


def pausing(environment, pause):
    """Return an environment in which jobs take a second for each result, until the file `pause` is removed."""
    pause.touch()
    paths = [str(Path(__file__).with_name("slowly")), *filter(None, [environment.get("PYTHONPATH")])]
    return environment | {"PAUSE": str(pause), "PYTHONPATH": os.pathsep.join(paths)}


def facts(out):
    return json.loads((out / "run.json").read_text())


def limits(out):
    return pd.read_parquet(out / "limits.parquet")


def assert_same_tables(one, other):
    names = sorted(path.name for path in one.glob("*.parquet"))
    assert "limits.parquet" in names
    assert names == sorted(path.name for path in other.glob("*.parquet"))
    for name in names:
        pd.testing.assert_frame_equal(pd.read_parquet(one / name), pd.read_parquet(other / name), check_exact=True)
    assert (one / "limits.csv").read_bytes() == (other / "limits.csv").read_bytes()


def published(out):
    """Return the content of every file that is meant for readers, by name."""
    files = (path.relative_to(out) for path in out.rglob("*") if path.is_file())
    return {name: (out / name).read_bytes() for name in files if name.parts[0] != ".limitscan"}


def wait_for(condition, seconds=600, pause=0.05):
    """Return the condition's value, once it has one."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def toy_scan(points, precision=0.02, **more):
    """Return a config whose points need toys."""
    methods = {"cls": {"calculator": "toys", "nuisances": "frequentist", "precision": precision}}
    config = counting({100 + k: 3 + k / 7 for k in range(points)}, methods, **more)
    config["channels"]["sr"]["observed"] = 26
    return config
