"""A HEPData submission: limits with their bands, excluded ranges and contours."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml

from limitscan.outputs.exclusions.theories import Exclusion
from limitscan.outputs.findings import Findings
from limitscan.outputs.limits import Limits
from limitscan.outputs.regions import Region, read_confidence_regions
from limitscan.outputs.results import column
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import digits_apart, file_names, is_round, quantile
from limitscan.results import EXPECTED_COLUMNS

_MOST_CELLS = 200_000  # in one file, which keeps it below HEPData's 10 MB
_MOST_REGIONS = 50
_LONGEST_NAME = 58  # leaves room for a counter within HEPData's 64 characters
_CONTOURS = ("observed", "observed_theory_low", "observed_theory_high", "expected", "expected_m1", "expected_p1")


class Variable(NamedTuple):
    name: str
    unit: str
    values: Sequence[Any] | np.ndarray
    qualifiers: tuple[tuple[str, str], ...] = ()
    digits: int = 5


class HepDataTable(NamedTuple):
    name: str
    description: str
    independent: list[Variable]
    dependent: list[Variable]


def submission(findings: Findings) -> dict[str, str]:
    """Return the name and the text of each file, or nothing if the run has no limits."""
    whole = [table for limits in findings.limits for table in _limit_tables(limits)]
    whole += [table for exclusion in findings.exclusions for table in _exclusion_tables(exclusion)]
    whole += [table for region in read_confidence_regions(findings.run)[:_MOST_REGIONS] for table in _of_region(region)]
    tables = [part for table in whole if table.dependent for part in _parts(table)]
    if not tables:
        return {}
    run = findings.run
    energy = run.settings.energy
    keywords = [{"name": "cmenergies", "values": [1000 * energy]}] if isinstance(energy, float) else []
    documents: list[dict[str, Any]] = [{"comment": f"Limits from the scan {run.presentation.name}."}]
    files = {}
    for name, table in zip(file_names((table.name for table in tables), longest=_LONGEST_NAME), tables, strict=True):
        file = f"{name}.yaml"
        documents.append({"name": name, "description": table.description, "keywords": keywords[:], "data_file": file})
        files[file] = _variables("independent", table.independent) + _variables("dependent", table.dependent)
    return files | {"submission.yaml": "---\n".join(yaml.safe_dump(item, sort_keys=False) for item in documents)}


def _curve_name(limits: Limits, curve: str) -> str:
    if match := re.fullmatch(r"expected_([mp])([12])", curve):
        sigmas = limits.bands[int(match[2]) - 1] * (-1 if match[1] == "m" else 1)
        return f"Expected {sigmas:+g} sigma" if is_round(sigmas) else f"Expected, {quantile(sigmas)} quantile"
    named = {"observed_theory_low": "Observed, theory -1 sigma", "observed_theory_high": "Observed, theory +1 sigma"}
    named["observed_lower"] = f"Observed {limits.side('observed_lower')}"
    return named.get(curve, curve.replace("_", " ").capitalize())


def _coordinate(run: FinishedRun, name: str, values: Sequence[Any] | np.ndarray) -> Variable:
    return Variable(*run.split_label(name), values, digits=max(10, run.digits(name) + 1))


def _ends(symbol: str, unit: str, low: Sequence[float], high: Sequence[float], least: int) -> list[Variable]:
    """Return the ends of ranges, with the digits that the narrowest needs."""
    digits = max(digits_apart(ends, least) for ends in zip(low, high, strict=True)) + 1
    return [
        Variable(f"{symbol}, {end} end", unit, values, digits=digits) for end, values in (("low", low), ("high", high))
    ]


def _coordinates(run: FinishedRun, points: np.ndarray) -> list[Variable]:
    return [_coordinate(run, name, run.points[name].to_numpy()[points]) for name in run.names]


def _limit_tables(limits: Limits) -> Iterator[HepDataTable]:
    run, quantity = limits.run, limits.run.presentation.quantity
    points = np.flatnonzero(limits.present)
    symbol = "CLs" if limits.tests_only else (quantity.label or "Limit") if quantity else r"$\mu$"
    source = f"combination {limits.combination}, method {limits.method}"
    dependent = [
        Variable(
            symbol,
            limits.unit,
            limits.in_quantity(limits.values(curve))[points],
            (("Limit", _curve_name(limits, curve)), ("Level", limits.level)),
        )
        for curve in (*limits.observed_ends, *EXPECTED_COLUMNS, "sensitivity")
        if limits.has(curve)
    ]
    description = f"{limits.kind} for {source}. A dash stands for a point without a finite result."
    yield HepDataTable(
        f"limits_{limits.combination}_{limits.method}", description, _coordinates(run, points), dependent
    )
    if len(ranges := limits.excluded_mu):
        curves = Variable("Limit", "", [_curve_name(limits, curve) for curve in ranges["curve"]])
        yield HepDataTable(
            f"excluded_mu_{limits.combination}_{limits.method}",
            f"Ranges of the signal strength excluded at {limits.level} for {source}. A dash stands for no upper end.",
            [*_coordinates(run, ranges.index.to_numpy()), curves],
            _ends(r"$\mu$", "", ranges["mu_low"].tolist(), ranges["mu_high"].tolist(), 4),
        )


def _exclusion_tables(exclusion: Exclusion) -> Iterator[HepDataTable]:
    part, limits = exclusion.slice, exclusion.limits
    run = part.run
    name = f"{part.name}_{limits.combination}_{limits.method}_{exclusion.theory}"
    source = f"theory {exclusion.theory}, combination {limits.combination}, method {limits.method}"
    source = ", ".join(filter(None, [source, run.describe(part.fixed)]))
    for curve in _CONTOURS:
        lines = exclusion.contours.get(curve, [])
        for index, line in enumerate(lines, start=1):
            x, y = (_coordinate(run, axis, row) for axis, row in zip(part.view.drawn, line.T, strict=True))
            piece = f" Line {index} of {len(lines)}." if len(lines) > 1 else ""
            description = f"{_curve_name(limits, curve)}: exclusion contour at {limits.level} for {source}.{piece}"
            yield HepDataTable(f"contour_{curve}_{name}", description, [x], [y])
    rows = [(curve, fixed, found) for curve, ranges in exclusion.ranges.items() for fixed, found in ranges]
    if rows:
        symbol, unit = run.split_label(str(exclusion.axis))
        independent = [Variable("Limit", "", [_curve_name(limits, curve) for curve, _, _ in rows])]
        if part.is_plane:
            independent.append(_coordinate(run, part.view.x, [fixed[part.view.x] for _, fixed, _ in rows]))
        low, high, low_end, high_end = zip(*(found for _, _, found in rows), strict=True)
        dependent = _ends(symbol, unit, low, high, run.digits(str(exclusion.axis), 4))
        dependent += [Variable("Kind of low end", "", low_end), Variable("Kind of high end", "", high_end)]
        yield HepDataTable(
            f"excluded_{name}", f"Ranges excluded at {limits.level} for {source}.", independent, dependent
        )


def _of_region(region: Region) -> Iterator[HepDataTable]:
    results, intervals, profiles = region.results, region.intervals, region.table("profiles")
    source = f"combination {results.combination}, method {results.method}"
    source = ", ".join(filter(None, [source, results.run.describe(region.coordinates)]))

    def tests(rows: pd.DataFrame) -> list[Variable]:
        kinds = [("q", "-2 Delta ln L", "Observed"), ("q_expected", "-2 Delta ln L", "Expected")]
        kinds += [("p_value", "p-value", "Observed"), ("p_expected", "p-value", "Expected")]
        filled = (kind for kind in kinds if rows[kind[0]].notna().any())
        return [Variable(name, "", column(rows, key), (("Data", data),)) for key, name, data in filled]

    def columns(**titles: str) -> list[Variable]:
        return [Variable(title, "", intervals[key].tolist()) for key, title in titles.items()]

    yield HepDataTable(
        f"intervals_{region.name}",
        f"Each separate confidence interval, with the other parameters profiled, for {source}.",
        columns(parameter="Parameter", curve="Data", cl="CL"),
        columns(best="Best fit", low="Low end", high="High end"),
    )
    for name, rows in profiles.groupby("parameter", sort=False):
        along = Variable(*results.run.split_label(str(name)), column(rows, "value"), digits=8)
        yield HepDataTable(f"scan_{name}_{region.name}", f"The profile likelihood for {source}.", [along], tests(rows))
    if len(region.names) == 2:
        plane = [
            Variable(*results.run.split_label(name), column(region.tested, name), digits=8) for name in region.names
        ]
        yield HepDataTable(f"region_{region.name}", f"The tested points for {source}.", plane, tests(region.tested))


def _parts(table: HepDataTable) -> Iterator[HepDataTable]:
    rows = _MOST_CELLS // (len(table.independent) + len(table.dependent))
    total = len(table.dependent[0].values)
    for start in range(0, total, rows):
        independent, dependent = (
            [variable._replace(values=variable.values[start : start + rows]) for variable in variables]
            for variables in (table.independent, table.dependent)
        )
        note = f" Rows {start + 1} to {min(start + rows, total)}." if total > rows else ""
        yield HepDataTable(table.name, table.description + note, independent, dependent)


def _variables(kind: str, variables: list[Variable]) -> str:
    """Return a list of variables as YAML. The values are written directly, which is far quicker."""
    lines = [f"{kind}_variables:{'' if variables else ' []'}"]
    for name, unit, values, qualifiers, digits in variables:
        lines.append(f"- header: {_flow({'name': name} | ({'units': unit} if unit else {}))}")
        if qualifiers:
            lines.append(f"  qualifiers: {_flow([{'name': key, 'value': value} for key, value in qualifiers])}")
        cells = values.tolist() if isinstance(values, np.ndarray) else values
        lines += ["  values:", *(f"  - value: {_scalar(cell, digits)}" for cell in cells)]
    return "\n".join(lines) + "\n"


def _flow(value: Any) -> str:
    return yaml.safe_dump(value, default_flow_style=True, width=math.inf, sort_keys=False).strip()


@lru_cache(maxsize=1024)
def _quoted(text: str) -> str:
    # HEPData refuses a text such as 100-200, taking it for a bin.
    dashed = re.sub(r"(?<=\d)(\s*)-(?=\s*[-+]?\d)", r"\1–", text)
    return yaml.safe_dump(dashed, default_style='"', width=math.inf).strip()


def _scalar(value: float | str, digits: int) -> str:
    if isinstance(value, str):
        return _quoted(value)
    if not math.isfinite(value):
        return '"-"'
    text = f"{value:.{digits}g}"
    return text if "." in text else text.replace("e", ".0e")  # YAML 1.1 reads 1e-45 as text
