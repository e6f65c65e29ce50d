"""What is done, what is left and why."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from limitscan.pipeline.catalogue import Catalogue, Wanted
from limitscan.pipeline.state import State


def listing(catalogue: Catalogue, reasons: Iterable[tuple[Wanted, str]], limit: int | None) -> list[str]:
    """Return lines that list results under their reasons: at most `limit` reasons, and as many results under each."""
    by_reason = defaultdict(list)
    for wanted, reason in reasons:
        by_reason[reason].append(wanted)
    lines = []
    for reason, results in list(by_reason.items())[:limit]:
        lines += [f"  {reason}", *(f"    {catalogue.describe(wanted)}" for wanted in results[:limit])]
        if limit and len(results) > limit:
            lines.append(f"    and {len(results) - limit:,} more")
    if limit and len(by_reason) > limit:
        lines.append(f"  and {len(by_reason) - limit:,} more reasons")
    return lines


def status(state: State, limit: int | None) -> str:
    catalogue, missing, failures = state.catalogue, state.missing(), state.last_failures()
    failed = [(wanted, failures[wanted.key]) for wanted in missing if wanted.key in failures]
    history = _History(state)
    to_do = [(wanted, history.why_missing(wanted)) for wanted in missing if wanted.key not in failures]
    lines = [
        f"{catalogue.presentation.name} in {state.folder.shown}: {catalogue.n_points:,} points, "
        f"{len(state.wanted):,} results",
        f"done: {len(state.wanted) - len(missing):,}",
        f"to do: {len(to_do):,}",
        *listing(catalogue, to_do, limit),
        f"failed: {len(failed):,}",
        *listing(catalogue, failed, limit),
    ]
    if not missing and state.previous and state.previous.presentation != catalogue.presentation:
        lines.append("The next run will write the tables and figures again.")
    return "\n".join(lines)


class _History:
    """The config as the last run knew it."""

    def __init__(self, state: State) -> None:
        self._state, self._now = state, state.catalogue

    @cached_property
    def _old_points(self) -> dict[frozenset[object], int]:
        before = self._state.previous
        return {frozenset(before.coordinates(k).items()): k for k in range(before.n_points)} if before else {}

    @cached_property
    def _changed_inputs(self) -> str:
        names = self._state.changed_files()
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
            names = [name for name, value in new.spec.settings.items() if old.spec.settings.get(name) != value]
            return f"its method's settings changed ({', '.join(names)})" if names else "its method changed"
        point = None
        if wanted.point is not None:
            point = self._old_points.get(frozenset(self._now.coordinates(wanted.point).items()))
            if point is None or (old.points is not None and point not in old.points):
                return "a new point"
        if before.models_of(wanted._replace(point=point)) != self._now.models_of(wanted):
            return self._changed_inputs or "this version of limitscan builds its model otherwise"
        return "the last run has not finished it, or its stored result is damaged"
