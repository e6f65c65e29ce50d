"""Fit diagnostics: what the fits behind a limit do to the model, and whether it describes the data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, cast

import numpy as np

from limitscan.config.methods import PARTS, ChosenPoints, DiagnosticsSettings
from limitscan.dispatch import Patterns, compute_with_keywords
from limitscan.model.spec import Model
from limitscan.results import Columns, WithTables, as_columns
from limitscan.statistics.diagnostics.breakdown import breakdown
from limitscan.statistics.diagnostics.compatibility import compatibility
from limitscan.statistics.diagnostics.envelope import envelope
from limitscan.statistics.diagnostics.fits import Fits
from limitscan.statistics.diagnostics.goodness import goodness_of_fit
from limitscan.statistics.diagnostics.impacts import impacts
from limitscan.statistics.diagnostics.injection import injection
from limitscan.statistics.diagnostics.likelihood_scan import likelihood_scan
from limitscan.statistics.diagnostics.parameters import correlations, names_of, pulls
from limitscan.statistics.diagnostics.table import rows
from limitscan.statistics.diagnostics.yields import yields
from limitscan.statistics.toys.bank import ToyBank


@dataclass(frozen=True, kw_only=True)
class Diagnostics(WithTables):
    """The diagnostics of one model. The best fit of μ is None where data are blinded."""

    mu_hat: float | None = None
    mu_hat_error: float | None = None
    mu_hat_low: float | None = None
    mu_hat_high: float | None = None
    has_evidence: bool = False  # whether the data reject μ = 0 by more than 3σ
    asimov_mu: float | None = None
    asimov_mu_error: float | None = None
    expected: float
    expected_from: str
    status: Literal["ok", "no_sensitivity"] = "ok"
    message: str = ""
    details: dict[str, Columns] = field(repr=False)

    def tables(self) -> dict[str, Columns]:
        return {"diagnostics": rows(**as_columns([self]))} | {
            name: table for name, table in self.details.items() if any(table.values())
        }


def compute(model: Model, settings: DiagnosticsSettings, bank: ToyBank) -> Diagnostics:
    fits = Fits(model, settings)
    # Toys come first: a scan may stop this function for them, and start it again when they are made.
    parts: dict[str, Callable[[], dict[str, Columns]]] = {
        "goodness_of_fit": lambda: goodness_of_fit(fits, settings, bank),
        "injection": lambda: injection(fits, settings, bank),
        "pulls": lambda: pulls(fits),
        "impacts": lambda: impacts(fits, settings.refit),
        "breakdown": lambda: breakdown(fits, settings.groups),
        "compatibility": lambda: compatibility(fits, settings.channel_groups),
        "correlations": lambda: correlations(fits),
        "yields": lambda: yields(fits),
        "envelope": lambda: envelope(fits),
        "likelihood_scan": lambda: likelihood_scan(fits),
    }
    details = {name: table for part, make in parts.items() if part in settings.parts for name, table in make().items()}
    numbers: dict[str, Any] = {}
    if best := fits.best:
        low, high = best.interval()
        numbers |= {"mu_hat": best.mu, "mu_hat_error": best.mu_error, "mu_hat_low": low, "mu_hat_high": high}
    if fits.asimov:
        numbers |= {"asimov_mu": fits.asimov_mu, "asimov_mu_error": fits.asimov.mu_error}
    return Diagnostics(
        **{name: value for name, value in numbers.items() if value == value},
        has_evidence=fits.has_evidence,
        expected=fits.reach,
        expected_from=fits.analysis.expected_from,
        status="ok" if fits.asimov else "no_sensitivity",
        message="; ".join(_remarks(fits)),
        details=details,
    )


def _remarks(fits: Fits) -> list[str]:
    remarks = []
    if not fits.asimov:
        remarks.append("the signal is 0 everywhere")
    if fits.best and not fits.best.mu_varies:
        remarks.append(f"the best fit stops at μ = {fits.best.mu:g}, so read the impacts of the Asimov fit")
    for estimate in fits.all:
        names = names_of(fits.likelihood, np.flatnonzero(np.isinf(estimate.covariance.errors)))
        if names:
            remarks.append(f"the {estimate.name} fit cannot measure {', '.join(names[:3])}{', ...' * (len(names) > 3)}")
    return remarks


def diagnose(
    model: Model,
    *,
    parts: Patterns = PARTS,
    expected: str = "postfit",
    asimov: float | None = None,
    inject: float | Sequence[float] = (),
    mu_min: float | None = None,
    refit: int | None = None,
    calculator: str = "auto",
    toys: int | None = None,
    groups: Mapping[str, Patterns] | None = None,
    channel_groups: Mapping[str, Patterns] = {},
    at: ChosenPoints = "middle",
    poi: str = "mu",
    freeze: Patterns = (),
    seed: int = 1,
) -> Diagnostics:
    """Return a model's fit diagnostics: pulls, impacts, post-fit yields, the goodness of fit and more.

    `parts` chooses among them, and the result's `table` gives each as a data frame.
    """
    return cast(Diagnostics, compute_with_keywords("diagnostics", **locals()))
