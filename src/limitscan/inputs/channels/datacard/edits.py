"""`nuisance edit` lines, and the config's `rename`.

An edit that names processes and bins acts on its own card. `freeze`, `changepdf` and `rename OLD NEW` act on all the
cards of a combination, as they do after combineCards.py.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import copysign, hypot

from limitscan.inputs.channels.datacard.card import Card, Declaration, Effect, Line, Systematic
from limitscan.inputs.channels.datacard.parse import SHAPE_KINDS, known_kind, read_effect
from limitscan.model.formula import as_formula, names_in, substitute
from limitscan.model.reproducible import exp, log
from limitscan.model.spec import Formula

_LOG_KINDS = ("lnN", "lnU")


def edited(cards: Sequence[Card], renames: Sequence[Mapping[str, str]]) -> list[Card]:
    """Return copies of the cards with their edits applied, and then each card's renames."""
    copies = [
        replace(
            card,
            systematics=[replace(systematic, effects=dict(systematic.effects)) for systematic in card.systematics],
            declarations=[replace(declaration) for declaration in card.declarations],
            frozen=set(),
        )
        for card in cards
    ]
    for card, own in zip(copies, renames, strict=True):
        others = [(other, {*own, *theirs}) for other, theirs in zip(copies, renames, strict=True) if other is not card]
        for line, words in card.edits:
            _apply(_Edit(line, words[1:], card, others), words[0] if words else "")
    for card, names in zip(copies, renames, strict=True):
        _rename_throughout(card, names)
    return copies


@dataclass
class _Edit:
    """One edit. `others` are the other cards, each with the names that the config's `rename` puts out of reach."""

    line: Line
    words: list[str]
    card: Card
    others: list[tuple[Card, set[str]]]

    def matcher(self, pattern: str) -> Callable[[str], object]:
        try:
            return re.compile(".*" if pattern == "*" else pattern).fullmatch
        except (re.error, OverflowError, RecursionError) as error:
            raise self.line.error(f"{pattern} is not a regular expression ({error}).") from None

    def columns(self) -> list[int]:
        """Return the columns that the first two words select. A + in a bin's name stands for itself."""
        process, bin_ = self.matcher(self.words[0]), self.matcher(self.words[1].replace("+", r"\+"))
        return [i for i, column in enumerate(self.card.columns) if process(column.process) and bin_(column.bin)]

    def systematics(self, pattern: str) -> list[Systematic]:
        """Return this card's systematics above the edit whose names match."""
        matches = self.matcher(pattern)
        return [s for s in self.card.systematics if s.line.position <= self.line.position and matches(s.name)]

    def everywhere(self, pattern: str) -> Iterator[tuple[Card, Systematic | Declaration]]:
        matches = self.matcher(pattern)
        yield from ((self.card, systematic) for systematic in self.systematics(pattern))
        yield from ((self.card, entry) for entry in self.card.declarations if matches(entry.name))
        for card, private in self.others:
            entries: list[Systematic | Declaration] = [*card.systematics, *card.declarations]
            yield from ((card, entry) for entry in entries if matches(entry.name) and entry.name not in private)

    def selection(self, pattern: str) -> list[tuple[Systematic, int]]:
        """Return the selected entries that have an effect."""
        systematics, columns = self.systematics(pattern), self.columns()
        self.require(bool(systematics and columns) or self.words[1] == "*")
        return [(systematic, index) for systematic in systematics for index in columns if index in systematic.effects]

    def require(self, found: bool) -> None:
        if not found and "ifexists" not in self.words:
            raise self.line.error("this edit matches nothing. Correct its names, or end it with `ifexists`.")

    def put(self, name: str, kind: str, index: int, effect: Effect, option: str | None) -> None:
        """Give one column an effect. `option` says what to do with one that is there already."""
        if effect in (0, 1):
            return
        namesakes = self.systematics(re.escape(name))
        if any(systematic.kind != kind for systematic in namesakes):
            raise self.line.error(f"{name} has the type {namesakes[0].kind}, so {kind} cannot be added to it.")
        holder = next((systematic for systematic in namesakes if systematic.effects.get(index, 1) != 1), None)
        if holder is None:
            holder = namesakes[0] if namesakes else self.create(Systematic(self.line, name, kind, {}, name))
        elif option == "addq":
            effect = self._in_quadrature(kind, holder.effects[index], effect)
        elif option != "overwrite":
            column = self.card.columns[index]
            raise self.line.error(f"{name} already acts on {column.process} in {column.bin}. Add overwrite or addq.")
        holder.effects[index] = effect

    def create(self, systematic: Systematic) -> Systematic:
        self.card.systematics.append(systematic)
        return systematic

    def _in_quadrature(self, kind: str, first: Effect, second: Effect) -> Effect:
        def add(one: float, other: float) -> float:
            if kind not in _LOG_KINDS or log(one) * log(other) < 0:
                raise self.line.error("only lnN or lnU effects that go the same way add in quadrature.")
            return float(exp(copysign(hypot(log(one), log(other)), log(one) + log(other))))

        if isinstance(first, tuple) or isinstance(second, tuple):
            down, up = map(add, as_pair(first), as_pair(second))
            return down, up
        return add(first, second)


def as_pair(effect: Effect) -> tuple[float, float]:
    """Return the factors of a log-normal effect at -1 and +1."""
    return effect if isinstance(effect, tuple) else (1 / effect, effect)


def _add(edit: _Edit) -> None:
    name, kind = edit.words[2], known_kind(edit.line, edit.words[3])
    if kind not in (*_LOG_KINDS, *SHAPE_KINDS, "gmM", "trG"):
        raise edit.line.error(f"an edit cannot add a {kind}. Give it a line of its own.")
    effect = read_effect(edit.line, edit.words[4], kind, "the value")
    if effect == 1 and kind in SHAPE_KINDS:
        raise edit.line.error(f"Combine ignores an added value of 1, even for a shape. Give {name} a line of its own.")
    option = next((word for word in ("addq", "overwrite") if word in edit.words[5:]), None)
    for index in edit.columns():
        edit.put(name, kind, index, effect, option)


def _drop(edit: _Edit) -> None:
    for systematic, index in edit.selection(edit.words[2]):
        del systematic.effects[index]


def _rename(edit: _Edit) -> None:
    if len(edit.words) < 4:
        if edit.words[2:] not in ([], ["ifexists"]):
            raise edit.line.error("write `nuisance edit rename OLD NEW` or `nuisance edit rename PROCESS BIN OLD NEW`.")
        old, new = edit.words[:2]
        found = list(edit.everywhere(re.escape(old)))
        edit.require(bool(found))
        for card, entry in found:
            entry.name = new
            _rename_references(card, {old: new})
        return
    old, new = edit.words[2:4]
    sources, columns = edit.systematics(re.escape(old)), edit.columns()
    edit.require(bool(columns and list(edit.everywhere(re.escape(old)))))
    for source in sources:
        moved = {index: source.effects.pop(index) for index in columns if index in source.effects}
        for namesake in edit.systematics(re.escape(new)):
            if namesake.kind == source.kind:
                namesake.effects = {index: effect for index, effect in namesake.effects.items() if index not in moved}
        edit.create(replace(source, line=edit.line, name=new, effects=moved))


def _rename_throughout(card: Card, names: Mapping[str, str]) -> None:
    entries: list[Systematic | Declaration] = [*card.systematics, *card.declarations]
    arguments = [names_in(entry.value) for entry in card.declarations if isinstance(entry.value, Formula)]
    card.names_before_renaming = frozenset(entry.name for entry in entries).union(*arguments)
    for entry in entries:
        entry.name = names.get(entry.name, entry.name)
    _rename_references(card, names)


def _rename_references(card: Card, names: Mapping[str, str]) -> None:
    for declaration in card.declarations:
        if isinstance(declaration.value, Formula):
            declaration.value = as_formula(substitute(declaration.value, names))
    card.frozen = {names.get(name, name) for name in card.frozen}
    card.groups = {
        group: {names.get(name, name): line for name, line in members.items()} for group, members in card.groups.items()
    }


def _change_pdf(edit: _Edit) -> None:
    kind = known_kind(edit.line, edit.words[1])
    for _, entry in edit.everywhere(edit.words[0]):
        if entry.kind == kind or isinstance(entry, Declaration):
            continue
        kinds = {entry.kind, kind}
        values = {index: effect for index, effect in entry.effects.items() if not isinstance(effect, tuple)}
        if "trG" in kinds and kinds & set(_LOG_KINDS) and len(values) == len(entry.effects):
            convert = log if kind == "trG" else exp
            entry.effects = {index: float(convert(value)) for index, value in values.items() if value != 1}
        elif not (kinds <= set(_LOG_KINDS) or kinds <= set(SHAPE_KINDS)):
            raise edit.line.error(f"{entry.name} cannot change from {entry.kind} to {kind}. Rewrite its line.")
        entry.kind = kind


def _merge(edit: _Edit) -> None:
    for systematic, index in edit.selection(edit.words[3]):
        edit.put(edit.words[2], systematic.kind, index, systematic.effects.pop(index), "addq")


def _split(edit: _Edit) -> None:
    for systematic, index in edit.selection(edit.words[2]):
        if systematic.effects.pop(index) != 1:
            for name, word in zip(edit.words[3:5], edit.words[5:7], strict=True):
                effect = read_effect(edit.line, word, systematic.kind, f"the value of {name}")
                edit.put(name, systematic.kind, index, effect, "overwrite")


def _freeze(edit: _Edit) -> None:
    found = list(edit.everywhere(edit.words[0]))
    edit.require(bool(found))
    # Where a pattern matches free parameters, Combine leaves the constrained ones that it matches floating.
    free = [(card, entry) for card, entry in found if entry.kind in ("rateParam", "extArg", "flatParam")]
    for card, entry in free or found:
        card.frozen.add(entry.name)


def _flip(edit: _Edit) -> None:
    if not {"p2n", "n2p"} & set(edit.words[3:]):
        raise edit.line.error("end `flip` with p2n (positive to negative), n2p, or both.")
    for systematic, index in edit.selection(edit.words[2]):
        if systematic.kind != "lnN":
            raise edit.line.error(f"only lnN can be flipped, and {systematic.name} is {systematic.kind}.")
        effect = systematic.effects[index]
        down, up = as_pair(effect)
        if down != 1 and ("p2n" if down < 1 else "n2p") in edit.words[3:]:
            systematic.effects[index] = (1 / down, 1 / up) if isinstance(effect, tuple) else down


_VERBS: dict[str, tuple[Callable[[_Edit], None], str]] = {
    "add": (_add, "PROCESS BIN NAME TYPE VALUE"),
    "drop": (_drop, "PROCESS BIN NAME"),
    "rename": (_rename, "OLD NEW"),
    "changepdf": (_change_pdf, "NAME TYPE"),
    "merge": (_merge, "PROCESS BIN KEPT MERGED"),
    "split": (_split, "PROCESS BIN NAME FIRST SECOND FIRST_VALUE SECOND_VALUE"),
    "freeze": (_freeze, "NAME"),
    "flip": (_flip, "PROCESS BIN NAME"),
}


def _apply(edit: _Edit, verb: str) -> None:
    if verb not in _VERBS:
        raise edit.line.error(f"`nuisance edit` must be followed by one of {', '.join(_VERBS)}.")
    action, usage = _VERBS[verb]
    if len(edit.words) < len(usage.split()):
        raise edit.line.error(f"write `nuisance edit {verb} {usage}`.")
    try:
        action(edit)
    except OverflowError:
        raise edit.line.error("this edit makes an effect too large for a number.") from None
