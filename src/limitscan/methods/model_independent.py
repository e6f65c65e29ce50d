"""For each signal region, the limit on the number of signal events, whatever the signal is."""

from typing import Any, NamedTuple, cast

from limitscan import dispatch
from limitscan.config.methods import ClsSettings, DiscoverySettings, ModelIndependentSettings
from limitscan.errors import FitError
from limitscan.methods import cls, discovery
from limitscan.methods.hypotest import rough_cls_at
from limitscan.model.spec import Model
from limitscan.model.transforms.signals import region_models
from limitscan.results import EXPECTED_COLUMNS, Columns, Region, as_columns
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.toys.bank import ToyBank


class Regions(NamedTuple):
    rows: list[Region]

    def tables(self) -> dict[str, Columns]:
        return {"model_independent": as_columns(self.rows)}


def _region(name: str, model: Model, settings: ModelIndependentSettings, bank: ToyBank) -> Region:
    for_limit = ClsSettings(**settings.model_dump(include=set(ClsSettings.model_fields)))
    for_p0 = DiscoverySettings(**settings.model_dump(include=set(DiscoverySettings.model_fields)))
    limit, excess = cls.compute(model, for_limit, bank), discovery.compute(model, for_p0, bank)
    analysis, clb = Analysis(model, settings.expected), None
    likelihood = analysis.likelihood
    if limit.observed is not None and limit.status == "ok":
        clb = rough_cls_at(analysis, limit.observed, for_limit, limit, bank).clb
    row, luminosity = int(likelihood.signal.argmax()), settings.luminosity
    # With the signal free, the region's own count says nothing about its background.
    predicted = analysis.data.at(0.0).x if analysis.is_blind else analysis.data.unbounded().x.copy()
    predicted[likelihood.mu_index] = 0.0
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


def model_independent(model: Model, **settings: Any) -> list[Region]:
    """Return a row for each signal region. The keywords are those of the `model_independent` method."""
    return cast(Regions, dispatch.compute_with_keywords("model_independent", model, settings)).rows
