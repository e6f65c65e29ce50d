"""The words on a figure."""

import re
from statistics import NormalDist
from typing import Any

from limitscan.outputs.figures.drawing.fonts import CHARACTERS
from limitscan.outputs.figures.drawing.style import band_colours
from limitscan.outputs.limits import NOMINAL, Limits
from limitscan.outputs.results import Results
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import is_round, is_valid_math

_WORD = re.compile(r"(?:(?<!\\)\$[^$]*\$|\S)+")
_DOLLAR = re.compile(r"(?<!\\)\$")
_RARE = re.compile(f"[^\n{re.escape(CHARACTERS)}]+")
_MARKUP = re.compile(r"\\[A-Za-z]+|[${}^_]")


def literal(name: str) -> str:
    return name.replace("$", r"\$")


def typeset(label: str) -> str:
    """Return a label for matplotlib: with its formulas, or letter for letter if they cannot be typeset."""
    return with_rare_characters(label) if is_valid_math(label) else literal(label)


def with_rare_characters(label: str) -> str:
    """Make formulas of the rare characters beside a formula: there, matplotlib looks for them in no second font."""
    pieces = _DOLLAR.split(label)
    if len(pieces) > 1 and len(pieces) % 2:
        pieces[::2] = [_RARE.sub(r"$\\mathrm{\g<0>}$", piece) for piece in pieces[::2]]
    return "$".join(pieces)


def label_of(run: FinishedRun, name: str) -> str:
    """Return the label of an axis, a combination, a method, a theory or a text value."""
    return typeset(run.settings.labels.get(name, name))


def wrapped(label: str, width: int) -> str:
    """Break a label into lines of about `width` characters, never inside a formula."""
    lines = []
    for paragraph in label.split("\n"):
        lines.append("")
        for word in _WORD.findall(paragraph):
            if lines[-1] and printed_length(f"{lines[-1]} {word}") > width:
                lines.append("")
            lines[-1] = f"{lines[-1]} {word}".lstrip()
    return with_rare_characters("\n".join(lines))


def printed_length(label: str) -> int:
    return max(len(_MARKUP.sub("", line) if "$" in line else line) for line in label.split("\n"))


def coordinates_label(run: FinishedRun, coordinates: dict[str, Any]) -> str:
    parts = []
    for name, value in coordinates.items():
        symbol, unit = run.split_label(name)
        if isinstance(value, str) and value in run.settings.labels:
            parts.append(label_of(run, value))
        else:
            parts.append(f"{typeset(symbol)} = {literal(run.written(name, value))} {typeset(unit)}".strip())
    return ", ".join(parts)


def title_of(results: Results, coordinates: dict[str, Any], *more: str, combination: bool = True) -> str:
    """Return the heading of a legend: which combination and which points the figure shows."""
    run = results.run
    named = public_name(run, results.combination, among=len(run.presentation.combinations)) * combination
    line = ", ".join(filter(None, [named, coordinates_label(run, coordinates), *more]))
    return "\n".join(filter(None, [typeset(run.settings.process), line]))


def public_name(run: FinishedRun, name: str, *, among: int) -> str:
    """Return a name's label. The bare name from the config serves only to tell drafts apart, without an experiment."""
    return label_of(run, name) if name in run.settings.labels or (among > 1 and not run.settings.experiment) else ""


def theory_note(limits: Limits, theory: str) -> str:
    return public_name(limits.run, theory, among=len(limits.predictions))


def method_note(limits: Limits) -> str:
    """Return what tells a method's figure from the others': nothing for a run's only CLs."""
    run, name = limits.run, limits.settings["method"]
    if limits.method in run.settings.labels:
        return label_of(run, limits.method)
    parts = [] if name == "cls" else [limits.procedure]
    shown = [[one.get(key) for key in ("method", "cl", "side", "power")] for one in run.presentation.methods.values()]
    has_twin = shown.count(shown[list(run.presentation.methods).index(limits.method)]) > 1
    return ", ".join([*parts, typeset(limits.method)] if has_twin and limits.method != name else parts)


def caption_of(results: Results, coordinates: dict[str, Any], what: str) -> str:
    source = f"Combination {results.combination}, method {results.method}"
    return f"{what}. {', '.join(filter(None, [source, results.run.describe(coordinates)]))}."


def quantity_label(limits: Limits, *, in_mu: bool) -> str:
    quantity = limits.run.presentation.quantity
    if quantity is None or in_mu:
        return r"$\mu$"
    return typeset(quantity.label or "the signal") + (f" [{typeset(quantity.unit)}]" if quantity.unit else "")


def limit_label(limits: Limits, *, in_mu: bool, level: bool = True) -> str:
    """Return the label of an axis of limits, such as `95% CL upper limit on σ [fb]`."""
    if limits.tests_only:
        return r"CL$_\mathrm{s}$ at $\mu$ = 1"
    side = limits.side("observed", in_mu=in_mu)
    noun = f"{limits.level} {limits.noun(in_mu=in_mu)}" if level else f"{side.title()} limit"
    return f"{noun} on {quantity_label(limits, in_mu=in_mu)}"


def theory_label(run: FinishedRun, theory: str) -> str:
    if theory == NOMINAL and theory not in run.presentation.theories and theory not in run.settings.labels:
        return r"Theory ($\mu$ = 1)"
    return label_of(run, theory)


def band_labels(results: Results) -> list[str]:
    """Return the names of the inner and the outer band: in σ where those are round numbers, else as coverage."""
    return [
        f"Expected ± {sigma:g}σ" if is_round(sigma) else f"{200 * NormalDist().cdf(sigma) - 100:.3g}% expected"
        for sigma in results.bands
    ]


def band_styles(results: Results) -> dict[int, dict[str, Any]]:
    """Return how to fill band 1, the inner one, and band 2 behind it."""
    looks = zip((1, 2), band_labels(results), band_colours(results.run.settings), strict=True)
    return {band: {"label": label, "color": colour, "zorder": 1 - band / 10} for band, label, colour in looks}
