"""`nuisance edit` lines, and the config's `rename`.

An edit that names processes and bins acts on its own card. `freeze`, `changepdf` and `rename OLD NEW` act on all the
cards of a combination, as they do after combineCards.py.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import copysign, hypot, inf
from typing import TypeAlias

from limitscan.inputs.channels.datacard.card import Card, Declaration, Effect, Line, Systematic
from limitscan.inputs.channels.datacard.names import is_plain
from limitscan.inputs.channels.datacard.parse import SHAPE_KINDS, known_kind, read_effect
from limitscan.model.formula import as_formula, names_in, substitute
from limitscan.model.reproducible import exp, log
from limitscan.model.spec import Formula

_LOG_KINDS = ("lnN", "lnU")
_FREE_KINDS = ("rateParam", "extArg", "flatParam", "discrete")
_Entry: TypeAlias = Systematic | Declaration


def edited(cards: Sequence[Card], renames: Sequence[Mapping[str, str]]) -> list[Card]:
    """Return copies of the cards with their edits applied, and then each card's renames."""
    drafts = [_Draft(card, own) for card, own in zip(cards, renames, strict=True)]
    for draft in drafts:
        for line, words in draft.card.edits:
            _apply(_Edit(line, words[1:], draft, drafts), words[0] if words else "")
    return [draft.finished() for draft in drafts]


class _Draft:
    """A copy of a card that is being edited, with its lines by name. `own` is the config's `rename`."""

    def __init__(self, card: Card, own: Mapping[str, str]) -> None:
        self.card = replace(
            card,
            systematics=[replace(systematic, effects=dict(systematic.effects)) for systematic in card.systematics],
            declarations=[replace(declaration) for declaration in card.declarations],
            frozen=set(),
        )
        self.own = own
        self.entries: dict[str, list[_Entry]] = {}
        self._renamed: list[tuple[str, str]] = []
        lines: list[_Entry] = [*self.card.systematics, *self.card.declarations]
        for entry in lines:
            self.entries.setdefault(entry.name, []).append(entry)

    def create(self, systematic: Systematic) -> Systematic:
        self.card.systematics.append(systematic)
        self.entries.setdefault(systematic.name, []).append(systematic)
        return systematic

    def rename(self, entries: Sequence[_Entry], old: str, new: str) -> None:
        """Rename some of the lines called `old`. Formulas and groups follow, unless another line keeps that name."""
        for entry in entries:
            entry.name = new
        namesakes = self.entries.pop(old)
        for entry in namesakes:
            self.entries.setdefault(entry.name, []).append(entry)
        if old not in self.entries:
            self._renamed.append((old, new))

    def finished(self) -> Card:
        card = self.card
        last_names: dict[str, str] = {}
        for old, new in reversed(self._renamed):
            last_names[old] = last_names.get(new, new)
        _rename_references(card, last_names)
        arguments = [names_in(entry.value) for entry in card.declarations if isinstance(entry.value, Formula)]
        card.names_before_renaming = frozenset(self.entries).union(*arguments)
        for name, entries in self.entries.items():
            for entry in entries:
                entry.name = self.own.get(name, name)
        _rename_references(card, self.own)
        card.renamed = dict(self.own) | {old: self.own.get(new, new) for old, new in last_names.items()}
        return card


def _rename_references(card: Card, names: Mapping[str, str]) -> None:
    for declaration in card.declarations:
        if isinstance(declaration.value, Formula):
            declaration.value = as_formula(substitute(declaration.value, names))
    card.frozen = {names.get(name, name) for name in card.frozen}
    card.groups = {
        group: {names.get(name, name): line for name, line in members.items()} for group, members in card.groups.items()
    }


@dataclass
class _Edit:
    """One edit of `draft`, which is one of the combination's `drafts`. In its own card it sees the lines above it."""

    line: Line
    words: list[str]
    draft: _Draft
    drafts: list[_Draft]

    def matcher(self, pattern: str) -> Callable[[str], object]:
        try:
            return re.compile(".*" if pattern == "*" else pattern).fullmatch
        except (re.error, OverflowError, RecursionError) as error:
            raise self.line.error(f"{pattern} is not a regular expression ({error}).") from None

    def columns(self) -> list[int]:
        """Return the columns that the first two words select. A + in a bin's name stands for itself."""
        card = self.draft.card
        processes = card.process_names.matching(self.words[0], self.matcher)
        return card.columns_in(card.bin_names.matching(self.words[1].replace("+", r"\+"), self.matcher), processes)

    def entries(self, draft: _Draft, pattern: str, *, is_name: bool = False) -> list[_Entry]:
        """Return the lines of one card that match. The config's `rename` puts a name out of other cards' reach."""
        names = [pattern] if is_name or is_plain(pattern) else list(filter(self.matcher(pattern), draft.entries))
        last: float = self.line.position
        if draft is not self.draft:
            last, names = inf, [name for name in names if name not in draft.own and name not in self.draft.own]
        return [entry for name in names for entry in draft.entries.get(name, ()) if entry.line.position <= last]

    def systematics(self, pattern: str, *, is_name: bool = False) -> list[Systematic]:
        return [entry for entry in self.entries(self.draft, pattern, is_name=is_name) if isinstance(entry, Systematic)]

    def everywhere(self, pattern: str, *, is_name: bool = False) -> list[tuple[_Draft, _Entry]]:
        return [(draft, entry) for draft in self.drafts for entry in self.entries(draft, pattern, is_name=is_name)]

    def selection(self, pattern: str) -> list[tuple[Systematic, int]]:
        """Return the selected entries that have an effect."""
        systematics, columns = self.systematics(pattern), self.columns()
        self.require(bool(systematics and columns) or self.words[1] == "*")
        return [(systematic, index) for systematic in systematics for index in columns if index in systematic.effects]

    def require(self, found: bool) -> None:
        if not found and "ifexists" not in self.words:
            raise self.line.error("this edit matches nothing above it. Correct its names, or end it with `ifexists`.")

    def put(self, name: str, kind: str, index: int, effect: Effect, option: str | None) -> None:
        """Give one column an effect. `option` says what to do with one that is there already."""
        if kind not in (*_LOG_KINDS, *SHAPE_KINDS, "gmM", "trG"):
            raise self.line.error(f"an edit cannot add a {kind}. Give it a line of its own.")
        if effect in (0, 1):
            return
        namesakes = self.systematics(name, is_name=True)
        if any(systematic.kind != kind for systematic in namesakes):
            raise self.line.error(f"{name} has the type {namesakes[0].kind}, so {kind} cannot be added to it.")
        holder = next((systematic for systematic in namesakes if systematic.effects.get(index, 1) != 1), None)
        if holder is None:
            holder = namesakes[0] if namesakes else self.draft.create(Systematic(self.line, name, kind, {}, name))
        elif option == "addq":
            effect = self._in_quadrature(kind, holder.effects[index], effect)
        elif option != "overwrite":
            column = self.draft.card.columns[index]
            raise self.line.error(f"{name} already acts on {column.process} in {column.bin}. Add overwrite or addq.")
        holder.effects[index] = effect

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
        _rename_everywhere(edit)
        return
    old, new = edit.words[2:4]
    sources, columns = edit.systematics(old, is_name=True), edit.columns()
    edit.require(bool(columns and edit.everywhere(old, is_name=True)))
    for source in sources:
        moved = {index: source.effects.pop(index) for index in columns if index in source.effects}
        for namesake in edit.systematics(new, is_name=True):
            for index in moved if namesake.kind == source.kind else ():
                namesake.effects.pop(index, None)
        edit.draft.create(replace(source, line=edit.line, name=new, effects=moved))


def _rename_everywhere(edit: _Edit) -> None:
    if edit.words[2:] not in ([], ["ifexists"]):
        raise edit.line.error("write `nuisance edit rename OLD NEW` or `nuisance edit rename PROCESS BIN OLD NEW`.")
    old, new = edit.words[:2]
    kinds = {entry.kind for _, entry in edit.everywhere(old, is_name=True)}
    edit.require(bool(kinds))
    # A `rateParam` goes with the `param` that constrains it, wherever it stands, but is left behind by a `lnN`.
    takes_free = "param" in kinds or kinds <= set(_FREE_KINDS)
    for draft in edit.drafts:
        found = edit.entries(draft, old, is_name=True)
        chosen = [entry for entry in found if entry.kind not in _FREE_KINDS]
        if takes_free and found:
            chosen += [entry for entry in draft.entries[old] if entry.kind in _FREE_KINDS]
        if chosen:
            draft.rename(chosen, old, new)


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
    found = edit.everywhere(edit.words[0])
    edit.require(bool(found))
    # Where a pattern matches free parameters, Combine leaves the constrained ones that it matches floating.
    chosen = [(draft, entry) for draft, entry in found if entry.kind in _FREE_KINDS] or found
    if chosen and all(isinstance(entry, Declaration) and isinstance(entry.value, Formula) for _, entry in chosen):
        raise edit.line.error(f"{chosen[0][1].name} is a formula. Freeze its arguments.")
    for draft, entry in chosen:
        draft.card.frozen.add(entry.name)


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
