"""start_together.py PLAN...: start these jobs at the same moment, each with a log beside its plan.

They are forks that share the libraries' memory, or 200 would need 22 GB. Each imports limitscan for itself.
"""

import gc
import multiprocessing
import sys
from pathlib import Path

import pydantic  # noqa: F401
import scipy.special  # noqa: F401
from numba.core.registry import cpu_target


def do(job, barrier):
    sys.stdout = sys.stderr = Path(job).with_suffix(".log").open("w")
    barrier.wait()
    from limitscan.pipeline import worker

    worker.main(Path(job))


cpu_target.target_context.refresh()
gc.freeze()
fork = multiprocessing.get_context("fork")
barrier = fork.Barrier(len(sys.argv) - 1)
processes = [fork.Process(target=do, args=(job, barrier)) for job in sys.argv[1:]]
for process in processes:
    process.start()
for process in processes:
    process.join()
sys.exit(any(process.exitcode for process in processes))
