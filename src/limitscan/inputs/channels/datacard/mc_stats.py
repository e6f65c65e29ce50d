"""`autoMCStats`: which per-bin parameters stand for the statistical errors of a channel's templates."""

from collections.abc import Iterator, Sequence

import numpy as np

from limitscan.inputs.channels.datacard.card import McStats
from limitscan.inputs.channels.datacard.templates import FLOOR
from limitscan.model.reproducible import dot
from limitscan.model.spec import Array, Mask, PerBin, Sample

_BOUND = 7.0


def per_bin_parameters(
    channel: str, samples: Sequence[Sample], errors: Array, norms: Array, settings: McStats
) -> tuple[PerBin, ...]:
    """Return one parameter for each well-filled bin, and one for each process in the other bins.

    `errors` has the shape (samples, bins). `norms` are the samples' factors at the parameters' starting values.
    """
    if settings.threshold < 0:
        return ()
    yields = np.maximum([sample.yields for sample in samples], FLOOR)
    weights = np.where([settings.include_signal or not sample.is_signal for sample in samples], norms, 0.0)
    total, variance = dot(yields.T, weights), dot(errors.T**2, weights**2)
    has_error = variance > 0
    pooled = has_error & (_effective_events(total, variance) > settings.threshold)
    name = f"prop_bin{channel}"
    per_bin = [_shift(name, tuple(range(len(samples))), pooled, errors)]
    for position, sample in enumerate(samples):
        own_errors = np.where(has_error & ~pooled, errors[position], 0.0)
        per_bin += _of_process(f"{name}_{sample.name}", position, yields[position], own_errors, settings.threshold)
    return tuple(parameters for parameters in per_bin if parameters.size.any())


def _effective_events(total: Array, variance: Array) -> Array:
    """Return the number of unweighted events with the same relative error, rounded."""
    return np.floor(0.5 + np.divide(total**2, variance, out=np.zeros_like(total), where=variance > 0))


def _of_process(name: str, position: int, yields: Array, errors: Array, threshold: float) -> Iterator[PerBin]:
    events = _effective_events(yields, errors**2)
    # One event has an error equal to its weight; the margin allows for histograms in single precision.
    counted = (errors > 0) & (yields >= 0.999 * errors) & (events <= threshold)
    yield PerBin(f"{name}_poisson", "poisson", (position,), np.where(counted, events, 0.0))
    yield _shift(name, (position,), (errors > 0) & ~counted, errors[np.newaxis])


def _shift(name: str, samples: tuple[int, ...], bins: Mask, errors: Array) -> PerBin:
    return PerBin(name, "shift", samples, bins.astype(float), errors * bins, -_BOUND, _BOUND)
