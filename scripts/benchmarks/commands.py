"""Times whole commands."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
_TIMER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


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
    """Time a command from a small process of its own, since a child starts with its parent's peak memory."""
    timer = [sys.executable, "-S", "-c", _TIMER, *command]
    printed = subprocess.check_output(timer, env=os.environ | (environment or {}), cwd=folder)
    return Timing(*map(float, printed.split()))
