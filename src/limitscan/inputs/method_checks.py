"""What must hold between a scan's models and the methods asked of them, before any job starts."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from limitscan.config.figures import FitPlots
from limitscan.config.methods import (
    FLAT,
    BayesSettings,
    BiasSettings,
    Choice,
    DiagnosticsSettings,
    FTestSettings,
    MethodSettings,
    ModelIndependentSettings,
    RegionSettings,
    TwoHypothesesSettings,
)
from limitscan.errors import InputError
from limitscan.inputs.points.grid import Grid
from limitscan.model.functions import check_suits, function_of
from limitscan.model.spec import Model
from limitscan.model.transforms.freeze import freeze
from limitscan.model.transforms.parameters import prepared, with_choices
from limitscan.model.transforms.signals import between_signals, channel_groups, signal_regions
from limitscan.statistics.bayes.prior import densities
from limitscan.words import selects, suggestion


def _floating(model: Model) -> list[str]:
    per_bin = [p.name for channel in model.channels for p in channel.per_bin if not p.fixed and p.size.any()]
    return [name for name, parameter in model.parameters.items() if not parameter.fixed and name != model.poi] + per_bin


def _check_names(
    settings: TwoHypothesesSettings | ModelIndependentSettings | DiagnosticsSettings, model: Model
) -> None:
    if isinstance(settings, DiagnosticsSettings):
        channel_groups(model, settings.channel_groups)
    elif isinstance(settings, TwoHypothesesSettings):
        between_signals(model, settings.baseline, settings.alternative, is_free=False)
    else:
        signal_regions(model, settings.regions)


def check_names(settings: MethodSettings, models: Iterable[Model]) -> None:
    """Refuse signals and regions that a method names and all these models lack. One point may well have no signal."""
    if not isinstance(settings, TwoHypothesesSettings | ModelIndependentSettings | DiagnosticsSettings):
        return
    first_error = None
    for model in models:
        try:
            _check_names(settings, model)
            return
        except InputError as error:
            first_error = first_error or error
    if first_error:
        raise first_error


def check_calculator(settings: MethodSettings, models: Iterable[Model]) -> None:
    """Refuse a calculator that cannot deal with the nuisance parameters of some model."""
    calculator, statistic = (getattr(settings, key, None) for key in ("calculator", "statistic"))
    if "all" in settings.freeze or not (calculator == "exact" or (calculator, statistic) == ("asymptotic", "lep")):
        return
    choice = "calculator: exact" if calculator == "exact" else "statistic: lep with calculator: asymptotic"
    for model in models:
        if floating := _floating(prepared(model, settings)):
            raise InputError(
                f"{choice} allows no nuisance parameters, but the model has {floating[0]}. "
                "Use calculator: auto or toys, or add freeze: all."
            )


def check_prior(settings: MethodSettings) -> None:
    if isinstance(settings, BayesSettings) and settings.prior != FLAT:
        densities(settings.prior, np.geomspace(1e-60, 1, 1000) * (settings.mu_max or 1e30))


def with_axes(settings: RegionSettings, grid: Grid) -> RegionSettings:
    """Return the settings with those names of `over` that are axes of the scan."""
    axes = tuple(name for name in settings.over if name in grid.axes)
    if axes and len(settings.over) > 2:
        raise InputError(f"over: with the axis {axes[0]}, it takes one or two names.")
    for name in axes:
        if not grid.axes[name].is_numeric or name in settings.grid:
            raise InputError(f"over: {name} is an axis. It needs numbers for values, and takes no `grid`.")
    if given := [name for name in axes if name in settings.reference]:
        wanted = {name: grid.axes[name].find(settings.reference[name]) for name in given}
        if len(given) < len(axes) or not any(wanted.items() <= point.items() for point in grid.points):
            raise InputError(f"reference: give {' and '.join(axes)} of one of the scan's points.")
        settings = settings.model_copy(update={"reference": settings.reference | wanted})
    return settings.model_copy(update={"axes": axes})


def check_fit_plots(settings: FitPlots, models: Iterable[Model]) -> None:
    """Refuse a channel or a process that no model has. Models are taken only until all have matched."""
    wanted = [("channels", pattern) for pattern in settings.channels if pattern != "*"]
    wanted += [("processes", pattern) for name, own in settings.processes.items() for pattern in own.of or [name]]
    known: dict[str, dict[str, None]] = {"channels": {}, "processes": {}}
    for model in models if wanted else ():
        known["channels"] |= dict.fromkeys(channel.name for channel in model.channels)
        known["processes"] |= dict.fromkeys(sample.name for channel in model.channels for sample in channel.samples)
        if not (wanted := [(key, one) for key, one in wanted if not any(selects(one, name) for name in known[key])]):
            return
    for key, pattern in wanted:
        raise InputError(f"figures.fit_plots.{key}: nothing is called {pattern}. {suggestion(pattern, known[key])}")


def check_nofloat(settings: MethodSettings, models: Iterable[Model]) -> None:
    """Refuse toys that would fit a card's [nofloat] parameter. Combine fits it in all but its toys."""
    for model in models if getattr(settings, "calculator", None) == "toys" else ():
        if floating := set(model.groups.get("nofloat", ())).intersection(_floating(freeze(model, settings.freeze))):
            raise InputError(
                f"the card marks {min(floating)} as [nofloat], so Combine's toys vary it but do not fit it, which "
                "limitscan cannot do. Remove the mark to fit it, or add freeze: [nofloat] to fix it."
            )


def check_function_study(settings: MethodSettings, models: Iterable[Model]) -> None:
    """Refuse an F-test or a bias study that has no function to work on, or names one that does not suit its range."""
    if not isinstance(settings, FTestSettings | BiasSettings):
        return
    every = list(models)
    forms = [form for form in (settings.generate, settings.fit) if form] if isinstance(settings, BiasSettings) else []
    for model, form in product(every, forms):
        if isinstance(form, Choice):
            with_choices(model, form.choice)
    channels = [channel for model in every for channel in model.channels if channel.function]
    if not channels and not (forms and all(isinstance(form, Choice) for form in forms)):
        raise InputError("no background is a free function, such as {shape: exponential}. Remove this method.")
    if isinstance(settings, FTestSettings) and all(channel.observed is None for channel in channels):
        raise InputError("an F-test needs data, but they are blinded. Remove it, or run it on a control region.")
    if isinstance(settings, FTestSettings) and not any(c.function and c.function.has_order for c in channels):
        raise InputError("an F-test raises a function's order, which a formula, a sum or an envelope lacks. Remove it.")
    for form, channel in product(forms, channels):
        if not isinstance(form, Choice):
            check_suits(function_of("", form), channel)
