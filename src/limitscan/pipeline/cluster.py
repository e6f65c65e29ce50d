"""What a job asks of a batch system."""

import re
import signal
from collections.abc import Callable, Iterable
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

import msgspec

from limitscan.errors import InputError
from limitscan.pipeline.jobs import PLAN, Request, job_file

_BASE_MEGABYTES = 1200  # Python, numba and a first compilation
_BASE_MINUTES = 10
_DISK_MEGABYTES = 1000


@cache
def _request(plan: Path) -> Request:
    return msgspec.msgpack.decode(plan.read_bytes(), type=Request)


def megabytes(wildcards: Any, attempt: int) -> int:
    request = _request(job_file(PLAN, wildcards.job).absolute())
    return ceil(_BASE_MEGABYTES + request.megabytes) * 2 ** (attempt - 1)


def minutes(wildcards: Any, attempt: int) -> int:
    request = _request(job_file(PLAN, wildcards.job).absolute())
    return ceil(_BASE_MINUTES + 3 * request.seconds / 60) * 2 ** (attempt - 1)


RESOURCES: dict[str, int | Callable[[Any, int], int]] = {
    "mem_mb": megabytes,
    "runtime": minutes,
    "disk_mb": _DISK_MEGABYTES,
    # HTCondor's plugin has names of its own.
    "htcondor_request_mem_mb": megabytes,
    # Not allowed_execute_duration, which HTCondor ignores for a job that starts within its first second.
    "allowed_job_duration": lambda wildcards, attempt: 60 * minutes(wildcards, attempt),
    "htcondor_request_disk_mb": _DISK_MEGABYTES,
    "getenv": True,
    # HTCondor signals only a job's first process, Snakemake, which on SIGTERM would wait for the work to finish.
    "htcondor_submit_kill_sig": int(signal.SIGINT),
}


def check_paths(paths: Iterable[Path], *, as_script: bool) -> None:
    """Refuse a path that Snakemake would put, badly quoted, into a job's command.

    In a Slurm script it stands within single quotes. Elsewhere it meets a second shell, or loses its quotes.
    """
    unsafe = re.compile(r"['\\%]|[^\S ]|[\x00-\x1f\x7f]" if as_script else r"[^\w@+=:,./-]")
    for path in paths:
        if found := unsafe.search(str(path)):
            raise InputError(
                f"{path}: Snakemake cannot pass a path that holds {found[0]!r} safely to this batch system. "
                "Rename it, or choose another folder with --out."
            )
