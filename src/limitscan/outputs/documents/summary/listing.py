"""What the parts of a summary share."""

from limitscan.outputs.results import Results
from limitscan.words import counted

MOST_LISTED = 6  # results, points or slices; the tables have them all


def heading_of(results: Results, what: str) -> str:
    failed = f", {counted(int(results.failed.sum()), 'point')} failed" if results.failed.any() else ""
    return f"{results.combination}, {results.method}: {what}{failed}"


def first_lines(lines: list[str], table: str, most: int = 2 * MOST_LISTED) -> list[str]:
    return lines if len(lines) <= most else [*lines[: most - 1], f"and {len(lines) - most + 1:,} more in {table}"]
