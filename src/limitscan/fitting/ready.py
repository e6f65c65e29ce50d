"""Compiles the kernels once for each version of their source and each kind of processor."""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from filelock import FileLock

from limitscan.fitting.fitter import Fitter
from limitscan.model.kernels.compiler import cache_folder
from limitscan.model.likelihood import Likelihood
from limitscan.model.spec import MU, Channel, Model, Sample

_ON_STDERR = partial(print, file=sys.stderr)


def compile_kernels(announce: Callable[[str], object] = _ON_STDERR) -> None:
    """Compile the kernels unless the cache has them. Processes that start together wait for the first of them."""
    marker = cache_folder() / "complete"
    if marker.exists():
        return
    with FileLock(cache_folder() / "lock"):
        if not marker.exists():
            announce("Compiling the fitting kernels for this processor. This happens once, and takes about 30 s.")
            likelihood = Likelihood(Model((Channel("any", np.ones(1), (Sample("signal", np.ones(1), (MU,)),)),)))
            Fitter(likelihood).fit(likelihood.observed, likelihood.nominal(1.0), 0.0, np.inf)
            likelihood.derivatives(likelihood.observed, likelihood.nominal(1.0))
            marker.touch()
