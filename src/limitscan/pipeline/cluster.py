"""What a job asks of a batch system."""

import re
import signal
import sys
from argparse import Namespace
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

from limitscan.errors import InputError
from limitscan.pipeline.plan.jobs import Request
from limitscan.pipeline.plan.rounds import read_round
from limitscan.pipeline.store.folder import Folder

PROGRAM = (sys.executable, "-P", "-m", "limitscan", "step")
SLOTS = 200  # jobs at once. On a cluster, their number follows from their length alone
_BASE_MEGABYTES = 1200  # Python, numba and a first compilation
_BASE_MINUTES = 10
_DISK_MEGABYTES = 1000
# Some HTCondor pools refuse `getenv = True`, but none refuses a list.
_VARIABLES = "PATH,HOME,USER,LANG,LC_*,LD_LIBRARY_PATH,PYTHON*,XDG_CACHE_HOME,LIMITSCAN_*,NUMBA_*"


def resources(folder: Folder) -> dict[str, Any]:
    """Return the resources of a job's rule."""
    read = cache(lambda number, date: read_round(folder, number))

    def request(job: str) -> Request:
        number = int(job.split("-")[1])
        return read(number, folder.round(number).stat().st_mtime_ns).jobs[job]

    def megabytes(wildcards: Any, attempt: int) -> int:
        return ceil(_BASE_MEGABYTES + request(wildcards.job).megabytes) * 2 ** (attempt - 1)

    def minutes(wildcards: Any, attempt: int) -> int:
        return ceil(_BASE_MINUTES + 3 * request(wildcards.job).seconds / 60) * 2 ** (attempt - 1)

    def seconds(wildcards: Any, attempt: int) -> int:
        return 60 * minutes(wildcards, attempt)

    return {
        "mem_mb": megabytes,
        "runtime": minutes,
        "disk_mb": _DISK_MEGABYTES,
        # HTCondor's plugin has names of its own.
        "htcondor_request_mem_mb": megabytes,
        "htcondor_request_disk_mb": _DISK_MEGABYTES,
        # Not allowed_execute_duration, which HTCondor ignores for a job that starts within its first second.
        "allowed_job_duration": seconds,
        "classad_MaxRuntime": seconds,  # CERN's pool goes by this, and other pools pass over it
        "getenv": _VARIABLES,
        "htcondor_submit_transfer_executable": False,  # a copy of Python would not find its environment
        # HTCondor signals only a job's first process, Snakemake, which on SIGTERM would wait for the work to finish.
        "htcondor_submit_kill_sig": int(signal.SIGKILL),
    }


def check_paths(paths: list[Path], given: Namespace) -> None:
    """Refuse a path that Snakemake would put, badly quoted, into a job's command, or that the pool would reject.

    In a Slurm script it stands within single quotes. Elsewhere it meets a second shell, or loses its quotes.
    """
    unsafe = r"['\\%]|[^\S ]|[\x00-\x1f\x7f]" if given.slurm_pass_command_as_script else r"[^\w@+=:,./-]"
    for path in paths:
        if given.cluster and (found := re.search(unsafe, str(path))):
            raise InputError(
                f"{path}: Snakemake cannot pass a path that holds {found[0]!r} safely to this batch system. "
                "Rename it, or choose another folder with --out."
            )
    for path in (paths[0].resolve(), Path(sys.executable)):
        if path.is_relative_to("/eos") and any(Path(name).name == "lxplus" for name in given.profile or ()):
            raise InputError(
                f"{path}: CERN's batch system takes no job whose program or logs are in /eos. Keep the Python "
                "environment and the output folder in /afs. The scan's inputs may stay where they are."
            )
