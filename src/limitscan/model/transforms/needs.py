"""What some methods need of a model, and others cannot do without."""

from limitscan.config.methods import (
    BayesSettings,
    BiasSettings,
    CoverageSettings,
    MethodSettings,
    OptimumIntervalSettings,
    ProfileLikelihoodSettings,
    TwoHypothesesSettings,
)
from limitscan.errors import InputError
from limitscan.model.spec import DETERMINANT, Model


def _check_lists_events(model: Model) -> None:
    """Refuse a model unless it knows where each event lies, in the one variable of each channel with a signal."""
    for channel in (channel for channel in model.channels if any(sample.is_signal for sample in channel.samples)):
        if channel.positions is None or channel.edges is None:
            raise InputError(
                f"the optimum interval needs each event's place in one variable, which the channel {channel.name} "
                "lacks. Give observed: {events: ...} and unbinned: true."
            )
        if channel.observed is None or channel.hidden:
            raise InputError(
                f"the channel {channel.name} is blinded or scaled, and without a model of the background there is no "
                "expected limit. Remove optimum_interval until there are data."
            )


def with_predicted_covariance(model: Model) -> list[str]:
    """Return the channels whose covariance follows the prediction. No toys can be drawn for them."""
    return [name.removeprefix(DETERMINANT) for name in model.penalties if name.startswith(DETERMINANT)]


def check_needs(model: Model, settings: MethodSettings) -> None:
    """Raise an `InputError` if the method of these settings cannot work on this kind of model."""
    if isinstance(settings, OptimumIntervalSettings):
        _check_lists_events(model)
    is_asymptotic = getattr(settings, "calculator", "asymptotic") == "asymptotic"
    for name in with_predicted_covariance(model):
        if isinstance(settings, TwoHypothesesSettings):
            raise InputError(
                f"the covariance of {name} follows the prediction, and would hold both signals under each hypothesis. "
                "Give a fixed covariance."
            )
        if not is_asymptotic or isinstance(settings, BayesSettings | BiasSettings | CoverageSettings):
            raise InputError(
                f"the covariance of {name} follows the prediction, for which there are no toys and no posterior. "
                "Name calculator: asymptotic, or give a fixed covariance."
            )
    for channel in () if isinstance(settings, ProfileLikelihoodSettings) else model.channels:
        if channel.tabulated:
            raise InputError(
                f"the channel {channel.name} is a table of ln L for the data that were seen. It does not say what "
                "other data could have been, so it has neither toys nor Asimov data, which this method needs. "
                "Use the method profile_likelihood."
            )
