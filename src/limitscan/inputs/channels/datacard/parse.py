"""The text of a datacard to a `Card`."""

import re
from collections.abc import Callable

from limitscan.errors import located
from limitscan.inputs.channels.datacard.card import (
    Card,
    Declaration,
    Effect,
    Line,
    McStats,
    Stored,
    Systematic,
    is_number,
)
from limitscan.inputs.channels.datacard.header import check_count, read_header, split_header
from limitscan.inputs.channels.datacard.names import Names
from limitscan.model import formula
from limitscan.model.spec import Formula, Gaussian, Parameter
from limitscan.words import suggestion

SHAPE_KINDS = ("shape", "shape2", "shape?", "shapeN", "shapeN?", "shapeU")
# Names of older algorithms. On histograms Combine treats them alike, but only a plain `shape` ends at ±4.
_OLD_SHAPE_KINDS = {
    f"{kind}{old}{optional}": kind + optional if kind + optional != "shape" else "shape2"
    for kind in ("shape", "shapeN")
    for old in ("1", "2", "2a", "*", "s")
    for optional in ("", "?")
}
NO_FLOAT = "nofloat"  # the group of the parameters that are marked [nofloat]
# The kinds with an effect for each column, and how many arguments come before the effects.
_ARGUMENTS = dict.fromkeys(("lnN", "lnU", "gmM", "trG", *SHAPE_KINDS), 0) | {"gmN": 1, "unif": 2}
_DASHES = "-−–—"


def parse(text: str, file: str) -> Card:
    """Return the card, with its `nuisance edit` lines recorded but not yet applied."""
    lines = enumerate(text.split("\n"), start=1)
    rows = [(Line(file, number), words) for number, line in lines if (words := line.partition("#")[0].split())]
    header, body = split_header(rows, file)
    card = read_header(header, file)
    marked = {}
    for line, words in body:
        is_rule = words[0].startswith("--") or not any(map(str.isalnum, "".join(words[:2])))
        if len(words) > 1 and not is_rule:
            kind = known_kind(line, words[1])
            _READERS.get(kind, _read_systematic)(card, line, words[0], kind, words[2:])
            if words[0].endswith("[nofloat]") and kind in (*_ARGUMENTS, "param"):
                marked[_parameter_name(words[0])] = line
    if marked:
        card.groups.setdefault(NO_FLOAT, {}).update(marked)
    if not card.edits:
        n_params = sum(declaration.kind == "param" for declaration in card.declarations)
        check_count(header["kmax"], len(card.systematics) + n_params, "nuisance parameters")
    return card


def known_kind(line: Line, word: str) -> str:
    """Return the type of a line in its usual spelling."""
    if word.lower() in _SPELLINGS:
        return _SPELLINGS[word.lower()]
    raise line.error(f"{word[:40]!r} is not a supported type. {suggestion(word, [*_ARGUMENTS, *_READERS])}")


def _parameter_name(word: str) -> str:
    name = word.removesuffix("[nofloat]")
    return f"theta{name}" if name[:1].isdigit() else name


def read_effect(line: Line, word: str, kind: str, what: str) -> Effect:
    """Return one entry of a systematic of this kind. 0 means no effect."""
    if not word.strip(_DASHES):
        return 0.0
    if "/" not in word:
        value = line.number(word, what)
        if value < 0 and kind not in ("trG", "unif"):
            raise line.error(f"{what} is negative. A factor that lowers the yield is written as 0.9.")
        return value
    if kind not in ("lnN", "lnU") and not kind.endswith("?"):
        raise line.error(f"{what} is {word}, but only lnN, lnU and shape? take a pair down/up.")
    down, up = (line.number(part, what) for part in word.split("/", 1))
    if down <= 0 or up <= 0:
        raise line.error(f"{what} is {word}, but both factors must be above 0, as in 0.9/1.1.")
    return down, up


def _read_systematic(card: Card, line: Line, word: str, kind: str, words: list[str]) -> None:
    name, n_arguments, n_columns = _parameter_name(word), _ARGUMENTS[kind], len(card.columns)
    entries = words[n_arguments : n_arguments + n_columns]  # as in Combine, whatever follows is a comment
    if len(entries) < n_columns:
        found = max(len(words) - n_arguments, 0)
        raise line.error(f"{name} has {found} entries, but the card has {n_columns} columns. Write - for no effect.")
    arguments = tuple(line.number(argument, f"an argument of {kind}") for argument in words[:n_arguments])
    meaning = {entry: read_effect(line, entry, kind, f"an entry of {name}") for entry in dict.fromkeys(entries)}
    effects = {index: effect for index, entry in enumerate(entries) if (effect := meaning[entry])}
    card.systematics.append(Systematic(line, name, kind, effects, name, arguments))


def _read_param(card: Card, line: Line, word: str, kind: str, words: list[str]) -> None:
    if len(words) < 2:
        raise line.error("write `NAME param MEAN SIGMA [LOW,HIGH]`, where SIGMA may be -1/+2.")
    mean = line.number(words[0], "the mean")
    pair = re.fullmatch(r"-([^/]*)/\+(.*)", words[1])
    below, above = (line.number(width, "the width") for width in (pair.groups() if pair else [words[1]] * 2))
    if below <= 0 or above <= 0:
        raise line.error("the width of a `param` must be above 0. An asymmetric one is written as -1/+2.")
    has_range = len(words) > 2 and words[2].startswith("[")
    low, high = line.bounds(words[2:], mean) if has_range else (mean - 4 * below, mean + 4 * above)
    parameter = Parameter(mean, low, high, Gaussian(mean, above, None if below == above else below))
    card.declarations.append(Declaration(line, _parameter_name(word), kind, parameter))


def _free_parameter(card: Card, line: Line, name: str, kind: str, words: list[str]) -> Parameter | Stored:
    if not words:
        raise line.error(f"{kind} needs a starting value.")
    if ":" in words[0] and "::" not in words[0]:
        file, _, workspace = words[0].removesuffix(":RecycleConflictNodes").rpartition(":")
        namesakes = (own.file for own in card.shapes.values() if own and file.endswith(f"/{own.file}"))
        return Stored(file, workspace, name, next(namesakes, None))
    start = line.number(words[0], "the starting value (a formula needs its arguments after it)")
    if words[1:] == ["[const]"]:
        return Parameter(start, fixed=True)
    low, high = line.bounds(words[1:], start)
    return Parameter(start, low, high, fixed=low == high, step=None if start else min(high - low, 1.0) or None)


def _read_ext_arg(card: Card, line: Line, word: str, kind: str, words: list[str]) -> None:
    card.declarations.append(
        Declaration(line, _parameter_name(word), kind, _free_parameter(card, line, word, kind, words))
    )


def _read_name(card: Card, line: Line, word: str, kind: str, words: list[str]) -> None:
    card.declarations.append(Declaration(line, _parameter_name(word), kind, None))


def _read_rate_param(card: Card, line: Line, word: str, kind: str, words: list[str]) -> None:
    if len(words) < 3:
        raise line.error("write `NAME rateParam BIN PROCESS VALUE [LOW,HIGH]` or `... PROCESS FORMULA ARGUMENTS`.")
    bins = _matching(line, words[0], card.bin_names, "bin")
    columns = tuple(card.columns_in(bins, _matching(line, words[1], card.process_names, "process")))
    is_formula = len(words) > 3 and not words[3].startswith("[")
    value = _formula(line, words[2:]) if is_formula else _free_parameter(card, line, word, kind, words[2:])
    card.declarations.append(Declaration(line, _parameter_name(word), kind, value, columns))


def _formula(line: Line, words: list[str]) -> Formula:
    if len(words) > 2 or is_number(words[0]):
        raise line.error("write a range as [0,5], or a formula and its arguments without spaces: `@0*@1 a,b`.")
    arguments = words[1].split(",")
    names = {key: name for i, name in enumerate(arguments) for key in (name, f"@{i}", f"x[{i}]")}
    with located(str(line)):
        return formula.as_formula(formula.parse(words[0].strip("\"'"), names, is_root=True))


def _matching(line: Line, pattern: str, names: Names, what: str) -> set[str]:
    matches = names.like(pattern)
    if not matches:
        raise line.error(f"no {what} matches {pattern}. {suggestion(pattern, names.columns)}")
    return matches


def _read_mc_stats(card: Card, line: Line, word: str, kind: str, words: list[str]) -> None:
    if not 1 <= len(words) <= 3:
        raise line.error("write `BIN autoMCStats THRESHOLD [INCLUDE_SIGNAL] [HIST_MODE]`.")
    threshold, include_signal, hist_mode = (
        line.number(argument, "an argument of autoMCStats") for argument in [*words, *["0", "1"][len(words) - 1 :]]
    )
    if not (include_signal.is_integer() and hist_mode.is_integer()):
        raise line.error("after its threshold, autoMCStats takes 0 or 1 (include the signal), then 1 or 2 (the mode).")
    for bin_ in _matching(line, word, card.bin_names, "bin"):
        card.mc_stats[bin_] = McStats(threshold, bool(include_signal), int(hist_mode))


def _read_group(card: Card, line: Line, word: str, kind: str, words: list[str]) -> None:
    sign = "+=" if word in card.groups else "="
    if words[:1] != [sign]:
        state = "exists already" if word in card.groups else "is new"
        raise line.error(f"the group {word} {state}, so write `{word} group {sign} NAME ...`.")
    card.groups.setdefault(word, {}).update(dict.fromkeys(map(_parameter_name, words[1:]), line))


def _read_edit(card: Card, line: Line, word: str, kind: str, words: list[str]) -> None:
    card.edits.append((line, words))


_READERS: dict[str, Callable[[Card, Line, str, str, list[str]], None]] = {
    "param": _read_param,
    "rateParam": _read_rate_param,
    "extArg": _read_ext_arg,
    "flatParam": _read_name,
    "discrete": _read_name,
    "autoMCStats": _read_mc_stats,
    "group": _read_group,
    "edit": _read_edit,
}
_SPELLINGS = {kind.lower(): kind for kind in (*_ARGUMENTS, *_READERS)} | {
    old.lower(): kind for old, kind in _OLD_SHAPE_KINDS.items()
}
