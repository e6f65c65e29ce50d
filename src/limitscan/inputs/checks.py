"""What must hold for a model from any source."""

import numpy as np

from limitscan.config.caps import MAX_BINS, MAX_PARAMETERS
from limitscan.errors import InputError
from limitscan.inputs.grid import Grid, Point
from limitscan.model.spec import MU, SQRT_MU, Array, Channel, Model


def _total(channel: Channel, *, signal: bool) -> Array:
    samples = (sample for sample in channel.samples if sample.is_signal == signal)
    templates = (np.maximum(s.yields, 0) if s.link == "clipped" else s.yields for s in samples)
    return sum(templates, np.zeros(channel.n_bins))


def _fault(channel: Channel) -> tuple[int, str] | None:
    """Return the first bin whose Poisson probability is not defined, and why."""
    observed = channel.observed
    if observed is not None and observed.min() < 0:
        return int(observed.argmin()), f"observed is {observed.min():g}, but a count cannot be negative."
    backgrounds = [sample.yields for sample in channel.samples if not sample.is_signal]
    if backgrounds and sum(backgrounds[1:], backgrounds[0]).min() > 0:
        return None
    background, signal = _total(channel, signal=False), _total(channel, signal=True)
    advice = "\n  Merge this bin with a neighbour or give it a background."
    for position in np.flatnonzero(background < 0):
        return int(position), f"the backgrounds add up to {background[position]:g}, which is negative.{advice}"
    if observed is None:
        return None
    for position in np.flatnonzero((background == 0) & (signal <= 0) & (observed > 0)):
        expected = "signal and background are both 0" if signal[position] == 0 else "only a negative signal is expected"
        return int(position), f"{observed[position]:g} events observed where {expected}.{advice}"
    return None


def _check_events(channel: Channel, at: str) -> None:
    """Refuse an event that nothing could have made, and templates that add up to less than nothing."""
    assert channel.positions is not None
    background, signal = _total(channel, signal=False), _total(channel, signal=True)
    is_event = np.zeros(channel.n_bins, bool) if channel.observed is None else channel.observed > 0
    for row in np.flatnonzero((background < 0) | (is_event & (background == 0) & (signal <= 0))):
        problem = "the backgrounds add up to less than 0" if background[row] else "an event lies where none is expected"
        raise InputError(
            f"channel {channel.name}{at}: at {channel.positions[row]:g}, {problem}.\n"
            "  Merge the templates' bins there, or narrow the range."
        )


def _check_interference(channel: Channel, at: str) -> None:
    """Refuse a yield that turns negative and then comes back: |amplitudes|² cannot, and no test is defined there."""
    if any(sample.peak for sample in channel.samples):
        return
    signal, cross = (sum((s.yields for s in channel.samples if k in s.scales), 0.0) for k in (MU, SQRT_MU))
    background = _total(channel, signal=False)
    for row in np.flatnonzero((cross < 0) & (signal > 0) & (cross**2 > 4.004 * signal * background)):
        place = f"bin {row + 1}" if channel.positions is None else f"at {channel.positions[row]:g}"
        raise InputError(
            f"channel {channel.name}, {place}{at}: interference makes the yield negative around μ = "
            f"{(np.take(cross, row) / np.take(signal, row) / 2) ** 2:.3g}. It can be at most 2√(signal × background) "
            "in size.\n  Check the three, or merge this bin with a neighbour."
        )


def check_model(model: Model, grid: Grid, point: Point) -> None:
    """Raise an `InputError` unless the model is a likelihood with a signal, within the limits on size."""
    n_bins, has_signal = 0, False
    for channel in model.channels:
        n_bins += channel.n_bins
        has_signal = has_signal or any(sample.is_signal for sample in channel.samples)
        if channel.sigmas is None and channel.weights is None and (fault := _fault(channel)):
            at = f", {grid.describe(point)}" if point else ""
            raise InputError(f"channel {channel.name}, bin {fault[0] + 1}{at}: {fault[1]}")
        if channel.positions is not None and not channel.function:
            _check_events(channel, f", {grid.describe(point)}" if point else "")
        if channel.sigmas is None and any(SQRT_MU in sample.scales for sample in channel.samples):
            _check_interference(channel, f", {grid.describe(point)}" if point else "")
    if n_bins > MAX_BINS or len(model.parameters) > MAX_PARAMETERS:
        raise InputError(
            f"the model has {n_bins:,} bins and {len(model.parameters):,} parameters, "
            f"but the limits are {MAX_BINS:,} and {MAX_PARAMETERS:,}. Merge bins or prune uncertainties."
        )
    if not has_signal:
        names = ", ".join(channel.name for channel in model.channels[:5])
        raise InputError(
            f"no channel ({names}) has a signal at {grid.describe(point)}. Give one a `signal`; "
            "a HistFactory workspace needs its patch, or `poi` to name the signal's normfactor."
        )
