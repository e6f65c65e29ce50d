"""What is done, what is left and why."""

from collections import Counter, defaultdict
from collections.abc import Iterable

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
    manifest, missing = state.manifest, state.missing()
    failures = read_json(state.folder.failures, dict[str, str]) or {}
    failed = [(wanted, failures[wanted.key]) for wanted in missing if wanted.key in failures]
    to_do = _why_missing(state, [wanted for wanted in missing if wanted.key not in failures])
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
    if not state.previous or state.previous.code == state.manifest.code:
        return []
    reasons = _why_missing(state, [wanted for wanted in missing if wanted.key not in state.results])
    counts = Counter(wanted.label for wanted, reason in reasons if reason == _UPGRADED)
    return [
        f"{label}: {_UPGRADED}, so {counted(count, 'stored result')} must be computed again. "
        "The old ones are kept until `limitscan clean`."
        for label, count in counts.items()
    ]


def _why_missing(state: State, missing: list[Wanted]) -> list[tuple[Wanted, str]]:
    """Return each result with its reason, found by comparing the config with what the last run knew."""
    before, now, files = state.previous, state.manifest, state.changed_files
    old_points = {frozenset(before.coordinates(k).items()): k for k in range(before.n_points)} if before else {}
    edited = f"its inputs changed ({', '.join(files[:3])}{', ...' if files[3:] else ''})" if files else ""

    def why(wanted: Wanted) -> str:
        if not before:
            return "never run"
        if wanted.label not in before.methods:
            return "a new method"
        if wanted.combination not in before.models:
            return "a new combination"
        old, new = before.methods[wanted.label], now.methods[wanted.label]
        if old.digest != new.digest:
            names = [name for name, value in new.spec.settings.items() if old.spec.settings.get(name, value) != value]
            if old.spec.name != new.spec.name:
                return "its method changed"
            if names and edited:
                return f"its method's settings changed ({', '.join(names)})"
        point = None
        if wanted.point is not None:
            point = old_points.get(frozenset(now.coordinates(wanted.point).items()))
            if point is None or (old.points is not None and point not in old.points):
                return "a new point"
        if before.models_of(wanted._replace(point=point)) != now.models_of(wanted):
            return edited or ("its inputs changed" if before.code == now.code else _UPGRADED)
        if old.digest != new.digest:
            return _UPGRADED
        return "the last run has not finished it, or its stored result is damaged"

    return [(wanted, why(wanted)) for wanted in missing]
