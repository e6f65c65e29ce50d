"""What is done, what is left and why."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from limitscan.pipeline.plan.manifest import Manifest, Wanted
from limitscan.pipeline.plan.state import State
from limitscan.pipeline.store.folder import read_json
from limitscan.words import counted

_UPGRADED = "this version of limitscan gives other numbers"


def listing(manifest: Manifest, reasons: Iterable[tuple[Wanted, str]], limit: int | None) -> list[str]:
    """Return lines that list results under their reasons: at most `limit` reasons, and as many results under each."""
    by_reason = defaultdict(list)
    for wanted, reason in reasons:
        by_reason[reason].append(wanted)
    lines = []
    for reason, results in list(by_reason.items())[:limit]:
        lines += [f"  {reason}", *(f"    {manifest.describe(wanted)}" for wanted in results[:limit])]
        if limit and len(results) > limit:
            lines.append(f"    and {len(results) - limit:,} more")
    if limit and len(by_reason) > limit:
        lines.append(f"  and {len(by_reason) - limit:,} more reasons")
    return lines


def status(state: State, limit: int | None) -> str:
    state.load_refined()
    manifest, missing, failures = (
        state.manifest,
        state.missing(),
        read_json(state.folder.failures, dict[str, str]) or {},
    )
    failed = [(wanted, failures[wanted.key]) for wanted in missing if wanted.key in failures]
    history = _History(state)
    to_do = [(wanted, history.why_missing(wanted)) for wanted in missing if wanted.key not in failures]
    lines = [
        f"{manifest.presentation.name} in {state.folder.root}: {manifest.n_points:,} points, "
        f"{len(state.wanted):,} results",
        f"done: {len(state.wanted) - len(missing):,}",
        f"to do: {len(to_do):,}",
        *listing(manifest, to_do, limit),
        f"failed: {len(failed):,}",
        *listing(manifest, failed, limit),
    ]
    if not missing and state.previous and state.previous.presentation != manifest.presentation:
        lines.append("The next run will write the tables and figures again.")
    return "\n".join(lines)


def upgrade_notes(state: State, missing: list[Wanted]) -> list[str]:
    """Return a line for each method whose stored results this version of limitscan does not use."""
    if state.previous and state.previous.code == state.manifest.code:
        return []
    history = _History(state)
    counts = Counter(w.label for w in missing if w.key not in state.results and history.why_missing(w) == _UPGRADED)
    return [
        f"{label}: {_UPGRADED}, so {counted(count, 'stored result')} must be computed again. "
        "The old ones are kept until `limitscan clean`."
        for label, count in counts.items()
    ]


class _History:
    """The config as the last run knew it."""

    def __init__(self, state: State) -> None:
        self._state, self._now = state, state.manifest

    @cached_property
    def _old_points(self) -> dict[frozenset[object], int]:
        before = self._state.previous
        return {frozenset(before.coordinates(k).items()): k for k in range(before.n_points)} if before else {}

    @cached_property
    def _changed_inputs(self) -> str:
        names = self._state.changed_files
        return f"its inputs changed ({', '.join(names[:3])}{', ...' if names[3:] else ''})" if names else ""

    def why_missing(self, wanted: Wanted) -> str:
        before = self._state.previous
        if not before:
            return "never run"
        if wanted.label not in before.methods:
            return "a new method"
        if wanted.combination not in before.models:
            return "a new combination"
        old, new = before.methods[wanted.label], self._now.methods[wanted.label]
        if old.digest != new.digest:
            names = [name for name, value in new.spec.settings.items() if old.spec.settings.get(name, value) != value]
            if old.spec.name != new.spec.name:
                return "its method changed"
            if names and self._changed_inputs:
                return f"its method's settings changed ({', '.join(names)})"
        point = None
        if wanted.point is not None:
            point = self._old_points.get(frozenset(self._now.coordinates(wanted.point).items()))
            if point is None or (old.points is not None and point not in old.points):
                return "a new point"
        if before.models_of(wanted._replace(point=point)) != self._now.models_of(wanted):
            same_code = before.code == self._now.code
            return self._changed_inputs or ("its inputs changed" if same_code else _UPGRADED)
        if old.digest != new.digest:
            return _UPGRADED
        return "the last run has not finished it, or its stored result is damaged"
