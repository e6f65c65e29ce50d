"""What the methods that give no limit on μ found, in words."""

from collections.abc import Iterator

import numpy as np

from limitscan.outputs.documents.summary.listing import heading_of
from limitscan.outputs.results import Results, read_regions
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import number, span


def _at(results: Results, point: int) -> str:
    place = results.run.describe(results.run.coordinates(point))
    return f" at {place}" if place else ""


def _excess_lines(found: Results) -> Iterator[str]:
    significance, expected = found.values("significance"), found.values("expected_significance")
    if not found.has("significance"):
        if found.has("expected_significance"):
            point = int(np.nanargmax(expected))
            yield f"for μ = 1 the expected significance reaches {expected[point]:.2f}σ{_at(found, point)}"
        return
    point = int(np.nanargmax(significance))
    if significance[point] == 0:
        yield "there is no excess at any point"
        return
    p0, best, low, high = (found.values(name)[point] for name in ("p0", "mu_hat", "mu_hat_low", "mu_hat_high"))
    yield f"the largest excess is {significance[point]:.2f}σ (local p0 {number(p0, 2)}){_at(found, point)}"
    yield f"best-fit μ {number(best)}, from {span(low, high)} at 68%"
    if not np.isnan(p := found.values("global_p0")[point]):
        source, sigmas = found.rows["global_from"].iloc[point], found.values("global_significance")[point]
        yield f"global p0 {number(p, 2)} ({sigmas:.2f}σ), from {source}"
    if found.present.sum() > 1:
        yield from found.rows["global_message"].iloc[[point]].replace("", None).dropna()


def _hypothesis_lines(test: Results) -> Iterator[str]:
    baseline, alternative = (" + ".join(test.settings[key]) for key in ("baseline", "alternative"))
    for point in np.flatnonzero(test.answered).tolist():
        names = ("p_alternative", "p_baseline", "cls_observed", "expected_significance")
        p_alternative, p_baseline, cls, separation = (test.values(name)[point] for name in names)
        seen = f"p = {number(p_alternative, 2)} and {number(p_baseline, 2)}, CLs {number(cls, 2)}; "
        expected = f"expected separation {separation:.2f}σ"
        yield f"{alternative} against {baseline}{_at(test, point)}: {'' if np.isnan(cls) else seen}{expected}"


def _order_lines(test: Results) -> Iterator[str]:
    for point in np.flatnonzero(test.answered).tolist():
        yield f"{test.rows['message'].iloc[point]}{_at(test, point)}"


def _bias_lines(study: Results) -> Iterator[str]:
    if study.has("median_pull"):
        point = int(np.nanargmax(np.abs(study.values("median_pull"))))
        pull, error = (study.values(name)[point] for name in ("median_pull", "pull_error"))
        yield f"the largest median pull is {pull:+.2f} ± {error:.2f}{_at(study, point)}"


def _coverage_lines(study: Results) -> Iterator[str]:
    for point in np.flatnonzero(np.isfinite(study.values("least_coverage"))).tolist():
        row, ratios = study.rows.iloc[point], []
        for curve in ("observed", "expected"):
            if np.isfinite(ratio := study.values(f"{curve}_ratio")[point]):
                ratios.append(f"{ratio:.3f} ± {row[f'{curve}_ratio_error']:.3f} {curve}")
        yield f"asymptotic limit over that from {row['reference']}{_at(study, point)}: {', '.join(ratios) or 'none'}"
        least = f"{row['least_coverage']:.1%} ± {row['least_coverage_error']:.1%}"
        yield f"the formulae cover at least {least}, at μ = {number(row['least_coverage_mu'])}"


def _region_lines(regions: Results) -> Iterator[str]:
    columns = ("observed_events", "expected_events", "visible_cross_section", "p0", "significance")
    for name, *values in zip(regions.rows["region"], *map(regions.values, columns), strict=True):
        observed, expected, cross_section, p0, significance = values
        if np.isnan(observed):
            yield f"{name}: expected {number(expected)} events"
            continue
        visible = "" if np.isnan(cross_section) else f", {number(cross_section)} fb"
        excess = f"p0 {number(p0, 2)} ({significance:.1f}σ)"
        yield f"{name}: observed {number(observed)} events{visible}, expected {number(expected)}; {excess}"


def other_results(run: FinishedRun) -> Iterator[tuple[str, list[str], str]]:
    """Yield each result's heading, its lines, and the table that has them all."""
    for table, (kind, lines) in _KINDS.items():
        for results in read_regions(run) if table == "model_independent" else Results.read(run, table):
            what = kind.format(level=results.level) if "{level}" in kind else kind
            yield heading_of(results, what), list(lines(results)), f"{table}.parquet"


_KINDS = {
    "discovery": ("search for an excess", _excess_lines),
    "two_hypotheses": ("test between two signals", _hypothesis_lines),
    "model_independent": ("{level} limits on events of any signal", _region_lines),
    "coverage": ("check of the asymptotic formulae", _coverage_lines),
    "f_test": ("order of the background function", _order_lines),
    "bias": ("bias of the background function", _bias_lines),
}
