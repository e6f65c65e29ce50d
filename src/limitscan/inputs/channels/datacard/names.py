"""Finding the bins and processes that a line names. A card may have such a line for each of thousands of bins."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cached_property

_LAST = chr(0x10FFFF)


def is_plain(expression: str) -> bool:
    """Return whether a regular expression stands for itself alone."""
    return re.search(r"[.^$*+?{}\[\]\\|()]", expression) is None


def _starting_with(ordered: list[str], start: str) -> range:
    return range(bisect_left(ordered, start), bisect_left(ordered, start + _LAST))


class Names:
    """The name that each of a card's columns has in its `bin` or `process` line."""

    def __init__(self, by_column: Iterable[str]) -> None:
        self.columns: dict[str, list[int]] = {}
        for index, name in enumerate(by_column):
            self.columns.setdefault(name, []).append(index)
        self._found: dict[tuple[str, str], set[str]] = {}

    def like(self, wildcard: str) -> set[str]:
        """Return the names that match. Only those that start or end as the wildcard does are tried."""
        if wildcard in self.columns:
            return {wildcard}
        if ("wildcard", wildcard) not in self._found:
            forwards, backwards = self._sorted
            pieces = re.split(r"[][*?]", wildcard)
            by_start, by_end = _starting_with(forwards, pieces[0]), _starting_with(backwards, pieces[-1][::-1])
            tried = (
                (forwards[i] for i in by_start) if len(by_start) < len(by_end) else (backwards[i][::-1] for i in by_end)
            )
            self._found["wildcard", wildcard] = {name for name in tried if fnmatchcase(name, wildcard)}
        return self._found["wildcard", wildcard]

    def matching(self, expression: str, matcher: Callable[[str], Callable[[str], object]]) -> set[str]:
        """Return the names that match a regular expression, which `matcher` compiles."""
        if is_plain(expression):
            return self.columns.keys() & {expression}
        if ("expression", expression) not in self._found:
            self._found["expression", expression] = set(filter(matcher(expression), self.columns))
        return self._found["expression", expression]

    @cached_property
    def _sorted(self) -> tuple[list[str], list[str]]:
        return sorted(self.columns), sorted(name[::-1] for name in self.columns)
