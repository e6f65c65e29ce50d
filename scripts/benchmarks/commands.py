"""Times whole commands."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process


def on_one_core(function, *arguments):
    """On several cores, the idle threads of a peer's libraries would count against it."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        return function(*arguments)
    finally:
        os.sched_setaffinity(0, cores)


def limitscan_command(*arguments):
    return [sys.executable, "-m", "limitscan", *map(str, arguments)]


def snakemake_command(config, out):
    options = [
        "--snakefile",
        CHECKOUT / "Snakefile",
        "--cores",
        "all",
        "--config",
        f"out={out}",
        "--configfile",
        config,
    ]
    return [sys.executable, "-m", "snakemake", *map(str, options)]


def wall_seconds(command, *, environment=None, folder=None):
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, env=os.environ | (environment or {}), cwd=folder, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} failed")
    return Timing(time.perf_counter() - began, usage.ru_maxrss / 1024)
