"""For each signal region, the limit on the number of signal events, whatever the signal is."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from limitscan.config.methods import ChosenPoints, ClsSettings, DiscoverySettings, ModelIndependentSettings
from limitscan.dispatch import Patterns, Share, compute_with_keywords
from limitscan.errors import FitError
from limitscan.methods import cls, discovery
from limitscan.model.spec import Model
from limitscan.model.transforms.signals import region_models
from limitscan.results import EXPECTED_COLUMNS, Columns, Limit, Region, as_columns
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.calculator import Calculator
from limitscan.statistics.calculators.selector import calculate
from limitscan.statistics.toys.bank import ToyBank


class Regions(NamedTuple):
    rows: list[Region]

    def tables(self) -> dict[str, Columns]:
        return {"model_independent": as_columns(self.rows)}


def _region(name: str, model: Model, settings: ModelIndependentSettings, bank: ToyBank) -> Region:
    for_limit = ClsSettings(**settings.model_dump(include=set(ClsSettings.model_fields)))
    for_p0 = DiscoverySettings(**settings.model_dump(include=set(DiscoverySettings.model_fields)))
    analysis, excess = Analysis(model, settings.expected), discovery.compute(model, for_p0, bank)

    def question(calculator: Calculator) -> tuple[Limit, float | None]:
        limit = cls.limit_from(calculator, for_limit)
        has_end = limit.observed and limit.status == "ok"
        return limit, cls.rough_tails(calculator, limit.observed or 0.0, for_limit).first()[2] if has_end else None

    (limit, clb), likelihood = calculate(analysis, settings, bank, "lhc", question), analysis.likelihood
    row, luminosity = int(likelihood.signal.argmax()), settings.luminosity
    # With the signal free, the region's own count says nothing about its background.
    predicted = likelihood.with_mu((analysis.data.at(0.0) if analysis.is_blind else analysis.data.unbounded()).x, 0.0)
    return Region(
        region=name,
        events=None if analysis.is_blind else float(likelihood.observed[row]),
        background=float(likelihood.expected(predicted)[row]),
        cl=settings.cl,
        observed_events=limit.observed,
        **dict(zip((f"{column}_events" for column in EXPECTED_COLUMNS), limit.expected or (), strict=True)),
        visible_cross_section=limit.observed / luminosity if limit.observed and luminosity else None,
        clb=clb,
        p0=excess.p0,
        significance=excess.significance,
        calculator=limit.calculator,
        status=limit.status,
        message="; ".join(filter(None, [limit.message, excess.message])),
    )


def compute(model: Model, settings: ModelIndependentSettings, bank: ToyBank) -> Regions:
    rows = []
    for name, one_region in region_models(model, settings.regions):
        try:
            rows.append(_region(name, one_region, settings, bank))
        except FitError as error:
            raise FitError(f"{name}: {error}") from None
    return Regions(rows)


def model_independent(
    model: Model,
    *,
    regions: Patterns = (),
    luminosity: float | None = None,
    at: ChosenPoints = "middle",
    cl: Share = 0.95,
    bands: Sequence[Share] = (1, 2),
    mu_max: float | None = None,
    calculator: str = "auto",
    nuisances: str = "auto",
    precision: Share = 0.02,
    expected: str = "postfit",
    freeze: Patterns = (),
    seed: int = 1,
) -> list[Region]:
    """Return, for each signal region, the CLs upper limit on the number of events of any signal.

    Each region is taken by itself, with the control regions, which are assumed to hold no signal.
    """
    return cast(Regions, compute_with_keywords("model_independent", **locals())).rows
