"""What must hold for a model from any source."""

import numpy as np

from limitscan.config.caps import MAX_BINS, MAX_PARAMETERS
from limitscan.errors import InputError
from limitscan.inputs.points.grid import Grid, Point
from limitscan.model.spec import MU, SQRT_MU, Array, Channel, Model
from limitscan.model.transforms.parameters import used_parameters
from limitscan.words import counted

_FAR_ABOVE = 5.0

Fault = tuple[int, str]  # a row, and what is wrong there


def _least(numbers: Array) -> float:
    """Several times faster than `min` on a few bins, which counts in a scan of many points."""
    return numbers[numbers.argmin()]


def _total(channel: Channel, *, signal: bool) -> Array:
    samples = (sample for sample in channel.samples if sample.is_signal == signal)
    templates = (np.maximum(s.yields, 0) if s.link == "clipped" else s.yields for s in samples)
    return sum(templates, np.zeros(channel.n_bins))


def _fault_in_bins(channel: Channel) -> Fault | None:
    """Return the first bin whose Poisson probability is not defined."""
    observed = channel.observed
    if observed is not None and _least(observed := np.nan_to_num(observed) if channel.hidden else observed) < 0:
        return int(observed.argmin()), f"observed is {observed.min():g}, but a count cannot be negative."
    backgrounds = [sample.yields for sample in channel.samples if not sample.is_signal]
    if backgrounds and _least(sum(backgrounds[1:], backgrounds[0])) > 0:
        return None
    background, signal = _total(channel, signal=False), _total(channel, signal=True)
    advice = "\n  Merge this bin with a neighbour or give it a background."
    # Simulation's noise can leave a background slightly negative under a signal that is plainly there.
    is_hidden = False if observed is None else np.minimum(signal, observed) > -_FAR_ABOVE * background
    for position in np.flatnonzero((background < 0) & ~np.asarray(is_hidden)):
        return int(position), f"the backgrounds add up to {background[position]:g}, which is negative.{advice}"
    if observed is None:
        return None
    for position in np.flatnonzero((background == 0) & (signal <= 0) & (observed > 0)):
        expected = "signal and background are both 0" if signal[position] == 0 else "only a negative signal is expected"
        return int(position), f"{observed[position]:g} events observed where {expected}.{advice}"
    return None


def _fault_in_events(channel: Channel) -> Fault | None:
    """Return an event that nothing could have made, or a place where the templates add up to less than nothing."""
    background, signal = _total(channel, signal=False), _total(channel, signal=True)
    is_event = np.zeros(channel.n_bins, bool) if channel.observed is None else channel.observed > 0
    for row in np.flatnonzero((background < 0) | (is_event & (background == 0) & (signal <= 0))):
        problem = "the backgrounds add up to less than 0" if background[row] else "an event lies where none is expected"
        return int(row), f"{problem}.\n  Merge the templates' bins there, or narrow the range."
    return None


def _fault_in_interference(channel: Channel) -> Fault | None:
    """Return a yield that turns negative and then comes back: |amplitudes|² cannot, and no test is defined there."""
    samples = channel.samples
    if not any(SQRT_MU in sample.scales for sample in samples) or any(
        sample.peak or sample.shape for sample in samples
    ):
        return None
    zeros, background = np.zeros(channel.n_bins), _total(channel, signal=False)
    signal, cross = (sum((s.yields for s in samples if strength in s.scales), zeros) for strength in (MU, SQRT_MU))
    for row in np.flatnonzero((cross < 0) & (signal > 0) & (cross**2 > 4.004 * signal * background)):
        root = float(cross[row]) / float(signal[row]) / 2
        return int(row), (
            f"interference makes the yield negative around μ = {root * root:.3g}. It can be at most "
            "2√(signal × background) in size.\n  Check the three, or merge this bin with a neighbour."
        )
    return None


def _fault(channel: Channel) -> Fault | None:
    if channel.sigmas is not None:  # a Gaussian measurement may have any value
        return None
    if channel.weights is None:
        return _fault_in_bins(channel) or _fault_in_interference(channel)
    return (None if channel.function else _fault_in_events(channel)) or _fault_in_interference(channel)


def check_model(model: Model, grid: Grid, point: Point, *, has_factors: bool, explains_events: bool = True) -> None:
    """Raise an `InputError` unless the model is a likelihood with a signal, within the limits on size.

    Unless it `explains_events`, an unbinned channel may have events where it expects none.
    """
    n_bins = sum([channel.n_bins for channel in model.channels])
    if n_bins > MAX_BINS or len(model.parameters) > MAX_PARAMETERS:
        raise InputError(
            f"the model has {counted(n_bins, 'bin')} and {counted(len(model.parameters), 'parameter')}, "
            f"but the limits are {MAX_BINS:,} and {MAX_PARAMETERS:,}. Merge bins or prune uncertainties."
        )
    for channel in model.channels:
        if (explains_events or channel.weights is None) and (fault := _fault(channel)):
            row, problem = fault
            place = f"bin {row + 1}" if channel.positions is None else f"at {channel.positions[row]:g}"
            place += f", {grid.describe(point)}" if point else ""
            raise InputError(f"channel {channel.name}, {place}: {problem}")
    if not any(sample.is_signal for channel in model.channels for sample in channel.samples) and not (
        MU in used_parameters(model) or has_factors
    ):
        names = ", ".join(channel.name for channel in model.channels[:5])
        raise InputError(
            f"no channel ({names}) has a signal at {grid.describe(point)}. Give one a `signal`; "
            "a HistFactory workspace needs its patch, or `poi` to name the signal's normfactor."
        )
