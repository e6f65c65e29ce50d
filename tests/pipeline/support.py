"""Ways to run a scan: in this process without Snakemake or figures, which is quick, and as a user does."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import yaml

import limitscan
from limitscan.pipeline.run import Run
from limitscan.pipeline.worker import Worker

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "limitscan"]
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


def run_here(config, out, *, slots=1, cluster=False, force=(), draw=False, say=lambda line: None):
    """Do what the workflow's rules do, one job after another."""
    run = Run(config, out, say=say)
    try:
        run.begin()
        if force:
            run.force(force)
        rounds = run.plan(slots, cluster=cluster)
        while jobs := rounds.jobs(-1):
            for job in jobs:
                Worker(job, run.folder.work).run()
            run.advance()
        run.gather()
        run.draw() if draw else run.publish()
    finally:
        run.folder.unlock()
    return run


def command(*arguments, program=COMMAND, expect=0, **options):
    options = {"env": ENVIRONMENT, "capture_output": True, "text": True, "timeout": 900} | options
    done = subprocess.run([*program, *map(str, arguments)], **options)
    assert done.returncode == expect, f"{done.stdout}\n{done.stderr}"
    return done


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
