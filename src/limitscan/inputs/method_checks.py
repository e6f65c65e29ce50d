"""What must hold between a scan's models and the methods asked of them, before any job starts."""

from collections.abc import Iterable, Mapping

from limitscan.config.methods import BiasSettings, FTestSettings, ModelIndependentSettings, TwoHypothesesSettings
from limitscan.config.scan import ChosenMethod
from limitscan.errors import InputError, located
from limitscan.model.freeze import freeze
from limitscan.model.functions import check_suits
from limitscan.model.questions import between_signals, signal_regions
from limitscan.model.spec import Function, Model


def _floating(model: Model) -> list[str]:
    per_bin = [p.name for channel in model.channels for p in channel.per_bin if not p.fixed and p.size.any()]
    return [name for name, parameter in model.parameters.items() if not parameter.fixed] + per_bin


def check_names(methods: Mapping[str, ChosenMethod], models: Iterable[Model]) -> None:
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


def check_calculators(methods: Mapping[str, ChosenMethod], models: Iterable[Model]) -> None:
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


def check_function_studies(methods: Mapping[str, ChosenMethod], models: Iterable[Model]) -> None:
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
