"""Confidence regions and intervals in several parameters, by Wilks' theorem or the Feldman-Cousins construction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from math import nan
from typing import Any, cast

import numpy as np

from limitscan.config.methods import RegionSettings
from limitscan.dispatch import Patterns, Share, compute_with_keywords
from limitscan.fitting.covariance import Covariance
from limitscan.model.spec import Model
from limitscan.results import Columns, WithTables
from limitscan.statistics.diagnostics.table import rows, stacked
from limitscan.statistics.regions.region import Region, Tests
from limitscan.statistics.regions.space import Space
from limitscan.statistics.toys.bank import ToyBank


@dataclass(frozen=True)
class ConfidenceRegion(WithTables):
    """`best` is the global best fit by name, and empty where the data are blinded.

    Its tables are `best_fit`, `confidence_region`, `intervals`, `profiles` and `region_correlations`.
    """

    best: dict[str, float]
    details: dict[str, Columns] = field(repr=False)

    def intervals(self, name: str, cl: float, curve: str = "observed") -> list[tuple[float, float]]:
        """Return the separate intervals of one parameter, at one of the levels that were asked for."""
        table = self.table("intervals")
        own = table[(table["parameter"] == name) & (table["curve"] == curve) & np.isclose(table["cl"], cl)]
        return list(zip(own["low"].tolist(), own["high"].tolist(), strict=True))

    def tables(self) -> dict[str, Columns]:
        return {name: table for name, table in self.details.items() if any(table.values())}


def _by_curve(region: Region, tests: Tests) -> dict[str, Any]:
    """Return the columns of some tests, which are empty for a curve that there is not."""
    columns: dict[str, Any] = dict.fromkeys(("q", "q_expected", "p_value", "p_expected", "p_error"), nan)
    for index, curve in enumerate(region.surfaces):
        names = ("q", "p_value") if curve == "observed" else ("q_expected", "p_expected")
        columns |= zip(names, (tests.q[:, index], tests.p[:, index]), strict=True)
    return columns | {"p_error": tests.error[:, 0]}


def _intervals(region: Region, k: int, line: Tests) -> Iterator[Columns]:
    for index, (curve, surface) in enumerate(region.surfaces.items()):
        for cl in region.settings.cl:
            for low, high in region.intervals(k, line, index, cl):
                yield rows(
                    parameter=region.space.names[k],
                    curve=curve,
                    cl=cl,
                    best=surface.position(surface.best)[k],
                    low=low,
                    high=high,
                    reference=region.reference[k] if region.reference else nan,
                    calculator=line.calculator,
                )


def _correlations(region: Region) -> Iterator[Columns]:
    """Yield the correlations from the Hessian, of those parameters that are measured and not at a bound."""
    for curve, surface in region.surfaces.items() if len(region.space.first.slots) > 1 else ():
        member, x = surface.space.first, surface.best.x
        parameters, slots = member.likelihood.parameters, np.array(list(member.slots.values()))
        varied = (parameters.low < x) & (x < parameters.high)
        covariance = Covariance.of_fit(member.likelihood, surface.data[0], x, varied)
        errors = np.where(varied & np.isfinite(covariance.errors), covariance.errors, nan)[slots]
        matrix, names = covariance.columns(slots)[slots] / np.outer(errors, errors), region.space.names
        for i, j in combinations(range(len(slots)), 2):
            yield rows(curve=curve, parameter=names[i], other=names[j], correlation=matrix[i, j])


def _notes(region: Region, intervals: Columns) -> Iterator[str]:
    yield from region.notes
    ends = {(name, end) for k, name in enumerate(region.space.names) for end in region.space.ends(k)}
    found = zip(*(intervals.get(key, ()) for key in ("parameter", "low", "high")), strict=True)
    if names := list(dict.fromkeys(name for name, *own in found if ends & {(name, end) for end in own})):
        yield f"an interval reaches the end of the range of {', '.join(names)}"
    if region.calculator == "toys" and (failed := region.construction.failed):
        yield f"{failed} of {region.construction.fitted} toys could not be fitted and were left out"


def _result(space: Space, settings: RegionSettings, bank: ToyBank, points: Sequence[int] = ()) -> ConfidenceRegion:
    """`points` are the members' positions in a scan, which a joint result's rows name."""
    region = Region(space, settings, bank)
    lines = [region.line(k) for k in range(region.size)]
    whole = lines[0] if region.size == 1 else region.plane() if region.size == 2 else None
    reference, main = region.at_reference(), next(iter(region.surfaces.values()))
    intervals = stacked(row for k, line in enumerate(lines) for row in _intervals(region, k, line))
    toys = region.construction if region.calculator == "toys" else None
    tables = {
        "best_fit": rows(
            calculator=region.calculator,
            expected_from=region.expected_from,
            q_reference=reference.q[0, 0] if reference else nan,
            p_reference=reference.p[0, 0] if reference else nan,
            toys_fitted=toys.fitted if toys else 0,
            toys_failed=toys.failed if toys else 0,
            status="ok",
            message="; ".join(_notes(region, intervals)),
        ),
        "intervals": intervals,
        "profiles": stacked(
            rows(parameter=name, value=np.ravel(line.places), **_by_curve(region, line))
            for name, line in zip(space.names, lines, strict=True)
        ),
        "region_correlations": stacked(_correlations(region)),
    }
    if points:
        tables = {name: rows(point=points[main.best.member], **own) for name, own in tables.items() if own}
    if whole:
        columns = {name: np.transpose(whole.places)[space.names.index(name)] for name in settings.interest}
        columns |= {"point": np.take(points, whole.members)} if points else {}
        tables["confidence_region"] = rows(**columns, **_by_curve(region, whole))
    best = dict(zip(space.names, main.position(main.best), strict=True))
    return ConfidenceRegion(best if "observed" in region.surfaces else {}, tables)


def compute(model: Model, settings: RegionSettings, bank: ToyBank) -> ConfidenceRegion:
    if settings.axes:  # one point says nothing: `compute_joint` does the work
        return ConfidenceRegion({}, {"best_fit": rows(status="ok", message="")})
    return _result(Space([model], settings.over, [{}]), settings, bank)


def compute_joint(
    models: Sequence[Model], points: Sequence[dict[str, Any]], settings: RegionSettings, bank: ToyBank
) -> ConfidenceRegion:
    """Return a region for each value of the axes that are not in `over`."""
    groups: dict[tuple[Any, ...], list[int]] = {}
    for position, point in enumerate(points):
        groups.setdefault(tuple(value for axis, value in point.items() if axis not in settings.axes), []).append(
            position
        )
    found = []
    for group in groups.values():
        places = [{axis: points[position][axis] for axis in settings.axes} for position in group]
        found.append(
            _result(Space([models[position] for position in group], settings.over, places), settings, bank, group)
        )
    return ConfidenceRegion({}, {name: stacked(one.details[name] for one in found) for name in found[0].details})


def confidence_region(
    model: Model,
    *,
    over: Patterns = "mu",
    cl: Share | Sequence[Share] = (0.68, 0.95),
    calculator: str = "auto",
    grid: Mapping[str, Any] | None = None,
    reference: Mapping[str, float] | None = None,
    precision: Share = 0.01,
    expected: str = "postfit",
    freeze: Patterns = (),
    seed: int = 1,
) -> ConfidenceRegion:
    """Return the best fit of the parameters `over`, their intervals and, for one or two, their confidence region.

    Each tested point θ has q = −2 ln [L(θ) / L(θ̂)], with all other parameters profiled. Its p-value comes from the χ²
    distribution, or from toys as in Feldman and Cousins' construction (physics/9711021, section V).
    """
    grid, reference = dict(grid or {}), dict(reference or {})
    return cast(ConfidenceRegion, compute_with_keywords("confidence_region", **locals()))
