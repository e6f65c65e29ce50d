"""What must hold for a model from any source, and between models and the methods asked of them."""

from collections.abc import Iterable, Mapping

import numpy as np

from limitscan.config.base import suggestion
from limitscan.config.caps import MAX_BINS, MAX_PARAMETERS
from limitscan.config.methods import BiasSettings, FTestSettings, ModelIndependentSettings, TwoHypothesesSettings
from limitscan.config.scan import Method
from limitscan.errors import InputError, located
from limitscan.inputs.grid import Grid, Point
from limitscan.model.freeze import freeze, parameter_names, selected_by
from limitscan.model.functions import check_suits
from limitscan.model.questions import between_signals, signal_regions
from limitscan.model.spec import MU, SQRT_MU, Array, Channel, Function, Model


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


def check_freeze(methods: Mapping[str, Method], models: Iterable[Model]) -> None:
    """Refuse a pattern in `freeze` that matches nothing in any model. Models are taken only until all have matched."""
    unmatched = {pattern: label for label, m in methods.items() for pattern in m.settings.freeze if pattern != "all"}
    known: dict[str, None] = {}
    for model in models if unmatched else ():
        unmatched = {pattern: label for pattern, label in unmatched.items() if not selected_by(model, pattern)}
        if not unmatched:
            return
        known |= dict.fromkeys((*parameter_names(model), *model.groups))
    for pattern, label in unmatched.items():
        raise InputError(f"methods.{label}.freeze: {pattern} matches no parameter. {suggestion(pattern, known)}")


def _floating(model: Model) -> list[str]:
    per_bin = [p.name for channel in model.channels for p in channel.per_bin if not p.fixed and p.size.any()]
    return [name for name, parameter in model.parameters.items() if not parameter.fixed] + per_bin


def check_names(methods: Mapping[str, Method], models: Iterable[Model]) -> None:
    """Refuse signals and signal regions that a method names and the models lack."""
    kinds = (TwoHypothesesSettings, ModelIndependentSettings)
    naming = {label: method.settings for label, method in methods.items() if isinstance(method.settings, kinds)}
    for model in models if naming else ():
        for label, settings in naming.items():
            with located(f"methods.{label}"):
                if isinstance(settings, TwoHypothesesSettings):
                    between_signals(model, settings.baseline, settings.alternative, is_free=False)
                else:
                    signal_regions(model, settings.regions)


def check_calculators(methods: Mapping[str, Method], models: Iterable[Model]) -> None:
    """Refuse a calculator that cannot deal with the models' nuisance parameters."""
    choices = {}
    for label, method in methods.items():
        calculator, statistic = (getattr(method.settings, key, None) for key in ("calculator", "statistic"))
        if calculator == "exact":
            choices[label] = "calculator: exact"
        elif (calculator, statistic) == ("asymptotic", "lep"):
            choices[label] = "statistic: lep with calculator: asymptotic"
    for model in models if choices else ():
        for label, choice in choices.items():
            if floating := _floating(freeze(model, methods[label].settings.freeze)):
                raise InputError(
                    f"methods.{label}: {choice} allows no nuisance parameters, but the model has {floating[0]}. "
                    "Use calculator: auto or toys, or add freeze: all."
                )


def check_function_studies(methods: Mapping[str, Method], models: Iterable[Model]) -> None:
    """Refuse an F-test or a bias study that has no function to work on, or names one that does not suit its range."""
    studies = {
        label: m.settings for label, m in methods.items() if isinstance(m.settings, FTestSettings | BiasSettings)
    }
    channels = [channel for model in (models if studies else ()) for channel in model.channels if channel.function]
    for label, settings in studies.items():
        with located(f"methods.{label}"):
            if not channels:
                raise InputError("no background is a free function, such as {shape: exponential}. Remove this method.")
            if isinstance(settings, FTestSettings) and all(channel.observed is None for channel in channels):
                raise InputError(
                    "an F-test needs data, but they are blinded. Remove it, or run it on a control region."
                )
            for form in filter(None, (settings.generate, settings.fit) if isinstance(settings, BiasSettings) else ()):
                for channel in channels:
                    check_suits(Function("", form.shape, form.chosen_order, form.sqrt_s), channel)
