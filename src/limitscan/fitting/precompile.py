"""Compiles the kernels once for each version of their source and each kind of processor."""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from filelock import FileLock

from limitscan.fitting.objective import Minimiser, Objective
from limitscan.likelihood.kernels.compiler import cache_folder
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import MU, Channel, Factors, Model, Sample

_ON_STDERR = partial(print, file=sys.stderr)


def compile_kernels(announce: Callable[[str], object] = _ON_STDERR) -> None:
    """Compile the kernels unless the cache has them. Processes that start together wait for the first of them."""
    if _is_compiled():
        return
    with FileLock(cache_folder() / "lock").acquire(poll_interval=1):  # hundreds may be asking one file server
        if not _is_compiled():
            announce("Compiling the fitting kernels for this processor. This happens once, and takes about 30 s.")
            _call_kernels()
            (cache_folder() / "complete").touch()


def load_kernels() -> None:
    """Load the kernels now and not on first use, if the cache has them."""
    if _is_compiled():
        _call_kernels()


def _is_compiled() -> bool:
    return (cache_folder() / "complete").exists()


def _call_kernels() -> None:
    one = np.ones(1)
    likelihood = Likelihood(
        Model((Channel("any", one, (Sample("signal", one, (MU,), Factors((MU,), 2 * one, one)),)),))
    )
    Objective(Minimiser(likelihood), likelihood.observed).minimise(likelihood.nominal(1.0), {})
    likelihood.derivatives(likelihood.observed, likelihood.nominal(1.0))
