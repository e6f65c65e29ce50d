"""The false signal that a background function finds in data which follow another function."""

from contextlib import suppress
from dataclasses import dataclass
from math import inf, pi, sqrt
from typing import Any, cast

import numpy as np

from limitscan.config.methods import BiasSettings, Choice, ChosenPoints
from limitscan.config.spectra import AnyForm
from limitscan.dispatch import Patterns, compute_with_keywords
from limitscan.errors import FitError
from limitscan.fitting.objective import Fit
from limitscan.fitting.profile import Profile
from limitscan.model.codec import digest
from limitscan.model.functions import function_of, with_function
from limitscan.model.rows import event_rows, without_events
from limitscan.model.spec import Array, Model
from limitscan.model.transforms.parameters import with_choices
from limitscan.results import NO_SIGNAL, Columns, as_columns
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.intervals.likelihood_interval import likelihood_end
from limitscan.statistics.toys.bank import ToyBank
from limitscan.statistics.toys.sampling import Sampling, constrained
from limitscan.statistics.toys.series import Toys

_CHUNK = 100


@dataclass(frozen=True, kw_only=True)
class Bias:
    """How far the fitted μ is from the injected one. A pull is that distance over the fit's own error.

    `spurious_mu`, `spurious_events` and `asimov_pull` come from one fit to data without fluctuations; the others
    from toys. `pull_error` is the statistical error on `median_pull`.
    """

    injected: float
    spurious_mu: float | None = None
    spurious_events: float | None = None
    asimov_pull: float | None = None
    median_pull: float | None = None
    pull_error: float | None = None
    pull_width: float | None = None
    toys_fitted: int = 0
    toys_failed: int = 0
    status: str = "ok"
    message: str = ""

    def tables(self) -> dict[str, Columns]:
        return {"bias": as_columns([self])}


def _in_form(model: Model, form: AnyForm | Choice | None) -> Model:
    if isinstance(form, Choice):
        return with_choices(model, form.choice)
    for channel in model.channels:
        if form and channel.function:
            model = with_function(model, channel, function_of(channel.function.name, form))
    return model


def _true_means(truth: Analysis, fitted: Analysis, injected: float) -> tuple[Array, Array]:
    """Return the means of the data under `truth`, laid out for `fitted`, and the parameters to start its fits from."""
    x = truth.likelihood.with_mu(truth.data.at(0.0).x, injected)
    likelihood, by_name = fitted.likelihood, dict(zip(truth.likelihood.names, x, strict=True))
    start = likelihood.nominal(injected)
    for slot in np.flatnonzero(constrained(likelihood)):
        start[slot] = by_name[likelihood.names[slot]]
    means = likelihood.asimov(start)
    means[: likelihood.n_rows] = np.delete(truth.likelihood.asimov(x), event_rows(truth.likelihood.model))[
        : likelihood.n_rows
    ]
    return means, start


def compute(model: Model, settings: BiasSettings, bank: ToyBank) -> Bias:
    if not isinstance(settings.generate, Choice) and not any(channel.function for channel in model.channels):
        return Bias(injected=settings.inject, message="no channel has a free function")
    truth = Analysis(_in_form(model, settings.generate))
    fitted = Analysis(without_events(_in_form(model, settings.fit)))
    likelihood = fitted.likelihood
    if not likelihood.has_signal:
        return Bias(injected=settings.inject, status="no_sensitivity", message=NO_SIGNAL)
    injected, free = settings.inject, {likelihood.mu_index: (likelihood.least_mu, inf)}
    means, start = _true_means(truth, fitted, injected)

    def fit_with_pull(data: Array, start: Array) -> tuple[Fit, float]:
        profile = Profile(fitted.minimiser, data, start)
        fit = profile.minimise(profile.minimise(start, free).x, free)  # twice, for the curvature at the minimum
        if not likelihood.discrete:
            return fit, (fit.mu - injected) * sqrt(fit.curvature)
        # An envelope is wider than its lowest function, so the error is that of its own interval, towards the truth.
        end = likelihood_end(profile, fit, -1 if fit.mu > injected else 1, low=likelihood.least_mu)
        return fit, (fit.mu - injected) / max(abs(end - fit.mu), 1e-300)

    asimov, asimov_pull = fit_with_pull(means, start)
    sampling = Sampling(likelihood, auxiliary=True)

    def measure(rng: np.random.Generator) -> Array:
        pulls = np.full((_CHUNK, 1), np.nan)
        for pull, data in zip(pulls, sampling.draw(rng, means, _CHUNK), strict=True):
            with suppress(FitError):
                pull[0] = fit_with_pull(data, asimov.x)[1]
        return pulls

    inputs = (digest(model), settings.generate, settings.fit, injected)
    pulls = Toys(measure, bank, size=_CHUNK, seed=settings.seed, purpose="bias", inputs=inputs).good(settings.toys)
    # Quantiles, since an empty stretch under the peak gives a few fits a meaningless error.
    low, median, high = np.quantile(pulls, [0.1587, 0.5, 0.8413]).tolist()
    spurious = asimov.mu - settings.inject
    return Bias(
        injected=settings.inject,
        spurious_mu=spurious,
        spurious_events=spurious * float(likelihood.signal.sum()),
        asimov_pull=asimov_pull,
        median_pull=median,
        pull_error=(high - low) / 2 * sqrt(pi / 2 / len(pulls)),
        pull_width=(high - low) / 2,
        toys_fitted=settings.toys,
        toys_failed=settings.toys - len(pulls),
    )


def bias_study(
    model: Model,
    *,
    generate: dict[str, Any] | AnyForm,
    fit: dict[str, Any] | AnyForm | None = None,
    inject: float = 0.0,
    at: ChosenPoints = "all",
    toys: int = 500,
    poi: str = "mu",
    freeze: Patterns = (),
    seed: int = 1,
) -> Bias:
    """Return the bias on μ when data follow the background function `generate`, but are fitted with another.

    A function is written as in a config, such as `{"shape": "power_law", "order": 2}`.
    """
    return cast(Bias, compute_with_keywords("bias", **locals()))
