"""Phrases that messages and summaries share."""

from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def selects(pattern: str, name: str) -> bool:
    """Say whether a name or a wildcard stands for a name. `SR` also stands for the `SR` of an import, `name/SR`."""
    return any(pattern == one or fnmatchcase(one, pattern) for one in (name, name.partition("/")[2] or name))


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence with the closest of the known names, or else with the first few."""
    by_folded = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold().strip(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]}?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:15])}{', ...' if len(names) > 15 else '.'}" if names else "There is none."


def times(shape: Iterable[int]) -> str:
    """Return an array's shape, as in `7 × 162`."""
    return " × ".join(map(str, shape))
