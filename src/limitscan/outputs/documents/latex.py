"""The limits and the yields as LaTeX tables."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator

import numpy as np

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed, drawn_results, with_errors
from limitscan.outputs.findings import Findings
from limitscan.outputs.limits import Limits
from limitscan.outputs.processes import group_yields
from limitscan.outputs.results import Results
from limitscan.outputs.text import is_round, is_valid_math, number, quantile

_ROWS_A_PAGE = 40
_CHANNELS_A_TABLE = 5
_FITS = {"prefit": "before the fit, with the signal at μ = 1", "background": "after the fit without signal"}
_MOST_ROWS = 2_000
_SPECIAL = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after the \\ that ends a row, these two would be taken for its arguments
    "*": "{*}",
    "−": "$-$",
}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_GREEK_CAPITALS = {"Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega"}


def latex_tables(findings: Findings) -> str:
    """Return a table for each combination and method, cut into pages, for `\\input`. They need no package."""
    return "\n".join(line for limits in findings.limits for line in _tables(limits)) + "\n"


def escaped(text: str) -> str:
    return "".join(map(_character, " ".join(text.split())))


def _character(character: str) -> str:
    if character.isascii() or character in _SPECIAL:
        return _SPECIAL.get(character, character if character.isprintable() else "")
    if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
        name = greek[2].replace("LAMDA", "LAMBDA").capitalize()
        if greek[1] == "SMALL" and name != "Omicron":
            return f"$\\{name.lower()}$"
        return f"$\\{name}$" if name in _GREEK_CAPITALS else name[0]
    return character


def _label(label: str) -> str:
    """Return a label with its formulas, if they hold only the commands that matplotlib knows: none reads a file."""
    pieces = label.split("$")
    if len(pieces) % 2 == 0 or re.search(r"[%#&]|\^\^|\\\$|\$\$", "$".join(pieces[1:-1])) or not is_valid_math(label):
        return escaped(label)
    # The hyphens keep the spaces beside a formula.
    return "".join(f"${piece}$" if index % 2 else escaped(f"-{piece}-")[1:-1] for index, piece in enumerate(pieces))


def _limit(value: float) -> str:
    """Return a limit to three significant figures, trailing zeros included."""
    if not math.isfinite(value):
        return r"$\infty$" if value > 0 else "--"
    mantissa, exponent = f"{value:.2e}".split("e")
    if -3 <= int(exponent) <= 4:
        return f"{float(f'{mantissa}e{exponent}'):.{max(0, 2 - int(exponent))}f}" if value else "0"
    return rf"${mantissa} \times 10^{{{int(exponent)}}}$"


def _coordinate(value: float | str, digits: int) -> str:
    if isinstance(value, str):
        return escaped(value)
    return "$" + re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", number(value, digits)) + "$"


def _band_edge(sigmas: float) -> str:
    return f"${sigmas:+g}\\sigma$" if is_round(sigmas) else escaped(quantile(sigmas))


def _tables(limits: Limits) -> Iterator[str]:
    run, quantity = limits.run, limits.run.presentation.quantity
    (inner, outer), ends = limits.bands, limits.observed_ends
    headings = {
        **{end: f"{limits.side(end).title()} end" if len(ends) > 1 else "Observed" for end in ends},
        "expected_m2": _band_edge(-outer),
        "expected_m1": _band_edge(-inner),
        "expected": "Expected",
        "expected_p1": _band_edge(inner),
        "expected_p2": _band_edge(outer),
    }
    curves = [curve for curve in headings if limits.has(curve)]
    if not curves:
        return
    points = np.flatnonzero(limits.present)
    if len(points) > _MOST_ROWS:
        yield f"% No table of {len(points)} points: they would not fit in print. limits.csv has them."
        return
    columns = [[_coordinate(value, run.digits(axis)) for value in run.points[axis].iloc[points]] for axis in run.axes]
    columns += [list(map(_limit, limits.in_quantity(limits.values(curve))[points].tolist())) for curve in curves]
    rows = [" & ".join(cells) + r" \\" for cells in zip(*columns, strict=True)]
    heading = [_label(run.settings.labels.get(axis, axis)) for axis in run.axes] + [headings[name] for name in curves]

    symbol = _label(quantity.label or "the signal") if quantity else r"$\mu$"
    subject = "" if limits.tests_only else f" on {symbol}" + (f" in {_label(limits.unit)}" if limits.unit else "")
    source = escaped(f"combination {limits.combination}, method {limits.method}")
    failed = " A dash marks a point without a result." if limits.failed.any() else ""
    yield from _pages(f"{escaped(limits.kind)}{subject}, for {source}.{failed}", heading, rows)


def region_tables(results: list[Results]) -> str:
    """Return the model-independent tables."""
    return "\n".join(line for regions in results for line in _region_table(regions)) + "\n"


def _region_table(regions: Results) -> Iterator[str]:
    def column(name: str, form: Callable[[float], str] = _limit) -> list[str]:
        return list(map(form, regions.values(name).tolist())) if regions.has(name) else []

    low, median, high = (regions.values(f"expected{band}_events").tolist() for band in ("_m1", "", "_p1"))
    level = f"{100 * regions.cl:g}"
    columns = {
        "Region": list(map(escaped, regions.rows["region"])),
        "Events": column("events", "{:.10g}".format),
        "Background": column("background"),
        rf"$\langle\epsilon\sigma\rangle^{{{level}}}_\mathrm{{obs}}$ [fb]": column("visible_cross_section"),
        rf"$S^{{{level}}}_\mathrm{{obs}}$": column("observed_events", "{:.1f}".format),
        rf"$S^{{{level}}}_\mathrm{{exp}}$": [
            f"${b:.1f}^{{+{c - b:.1f}}}_{{-{b - a:.1f}}}$" for a, b, c in zip(low, median, high, strict=True)
        ],
        r"$\mathrm{CL_b}$": column("clb", "{:.2f}".format),
        "$p_0$": column("p0"),
        "$Z$": column("significance", "{:.1f}".format),
    }
    shown = {heading: cells for heading, cells in columns.items() if cells}
    rows = [" & ".join(cells) + r" \\[2pt]" for cells in zip(*shown.values(), strict=True)]
    caption = f"{regions.level} upper limits on any signal, for combination {regions.combination}."
    return _pages(escaped(caption), list(shown), rows)


def yield_tables(findings: Findings) -> str:
    """Return the yields before and after the fit, for the results whose diagnostics are drawn."""
    return "".join(f"{line}\n" for result in drawn_results(findings) for line in _yield_tables(result))


def _yield_tables(result: Diagnosed) -> Iterator[str]:
    run, yields, covariances = result.run, result.fits("channel_yields"), result.fits("yield_covariances")
    where = ", ".join(
        filter(None, [f"combination {result.row['combination']}", run.describe(run.coordinates(result.point))])
    )

    def label(name: str) -> str:
        return _label(run.settings.labels.get(name, name))

    for fit in result.shown_fits(yields):
        sums = group_yields(yields[fit], covariances.get(fit, yields[fit].iloc[:0]), run.settings.fit_plots)
        cells = (
            sums.apply(lambda row: _with_error(row["events"], row["error"]), axis=1).unstack(sort=False).fillna("--")
        )
        observed = yields[fit].groupby("channel", sort=False)["observed"].first()
        kinds = ("background", "total background", *(() if fit == "background" else ("signal", "total")))
        for start in range(0, len(observed), _CHANNELS_A_TABLE):
            shown, rows = observed.iloc[start : start + _CHANNELS_A_TABLE], []
            for kind, name in (key for kind in kinds for key in cells.index if key[0] == kind):
                row = [label(name) or kind.capitalize(), *(cells[channel][kind, name] for channel in shown.index)]
                rows.append(r"\hline " * (not name) + " & ".join(row) + r" \\")
            data = ("--" if math.isnan(count) else f"{count:.10g}" for count in shown.astype(float))
            rows.append(r"\hline " + " & ".join(["Data", *data]) + r" \\")
            caption = f"Yields {_FITS.get(fit, 'after the fit with signal')}, for {where}."
            yield from _pages(escaped(caption), ["Process", *map(label, shown.index)], rows)


def _with_error(events: float, error: float) -> str:
    if abs(events) + error < 1e-3:
        return "--"
    return with_errors(events, error, error, plain=True) if 0 < error < math.inf else _limit(events)


def _pages(first_caption: str, heading: list[str], rows: list[str]) -> Iterator[str]:
    for start in range(0, len(rows), _ROWS_A_PAGE):
        caption = f"{first_caption} (continued)" if start else first_caption
        yield from (r"\begin{table}[p]" if len(rows) > _ROWS_A_PAGE else r"\begin{table}[htbp]", r"\centering\small")
        yield r"\setlength{\tabcolsep}{3pt}\setlength{\belowcaptionskip}{6pt}"
        yield rf"\caption{{{caption}}}"
        yield from (rf"\begin{{tabular}}{{{'r' * len(heading)}}}", r"\hline", " & ".join(heading) + r" \\", r"\hline")
        yield from rows[start : start + _ROWS_A_PAGE]
        yield from (r"\hline", r"\end{tabular}", r"\end{table}")
        if len(rows) > _ROWS_A_PAGE:
            yield r"\clearpage"
