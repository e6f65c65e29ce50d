"""The many fits that diagnostics make close to one that they know."""

import numpy as np

from limitscan.fitting.objective import Bounds, Minimiser
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array, Model
from limitscan.statistics.asimov import Analysis

_LARGE = 1000  # nuisance parameters
_LARGE_TOLERANCE = 1e-4  # the last step, which is taken unseen, leaves far less


def is_large(likelihood: Likelihood) -> bool:
    """Say whether a Hessian costs as much as dozens of steps, and toys far more than everything else."""
    return len(likelihood.nuisances) > _LARGE


class Refitter(Minimiser):
    """Keeps the `held` parameters fixed. In a large model, each fit starts from the Hessian of the one before."""

    def __init__(self, likelihood: Likelihood, held: Bounds | None = None) -> None:
        super().__init__(likelihood)
        self.held, self._has_hessian = held or {}, False

    def run(self, data: Array, x: Array, bounds: Bounds, tolerance: float, *, careful: bool) -> Array:
        bounds = {**self.held, **bounds}
        if careful and self._has_hessian and len(x) == 1:
            found = super().run(data, moved := x.copy(), bounds, _LARGE_TOLERANCE, careful=False)
            if np.isfinite(found[0]).all():
                x[:] = moved
                return found
        found = super().run(data, x, bounds, tolerance, careful=careful)
        self._has_hessian = careful and is_large(self.likelihood) and bool(np.isfinite(found[0]).all())
        return found


def refitting(model: Model, expected: str = "postfit", held: Bounds | None = None) -> Analysis:
    """Return an analysis whose fits a `Refitter` makes."""
    analysis = Analysis(model, expected)
    analysis.minimiser = Refitter(analysis.likelihood, held)
    return analysis
