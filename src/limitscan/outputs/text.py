"""Numbers and users' text, made fit for a line of output, a figure or a file name."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise
from statistics import NormalDist
from typing import Any

from matplotlib.mathtext import MathTextParser


def number(value: Any, digits: int = 3) -> str:
    """Return a value to `digits` significant figures, without an exponent where people would write none."""
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}"


def digits_apart(values: Iterable[float], least: int) -> int:
    """Return how many significant figures show a tenth of the distance between the closest two values."""
    rising = sorted({value for value in values if math.isfinite(value)})
    ratios = (max(-low, high) / (high - low) for low, high in pairwise(rising))
    # Values that agree to 13 digits differ by rounding alone.
    return max([least, *(int(math.log10(ratio)) + 2 for ratio in ratios if ratio < 1e13)])


def span(low: float, high: float) -> str:
    """Return `1.23 to 4.56`, with more figures if the ends are close."""
    digits = digits_apart([low, high], 3)
    return f"{number(low, digits)} to {number(high, digits)}"


def p_value(p: float, written: Callable[[float, int], str] = number) -> str:
    """Return a p-value to two figures, or to as many as keep it from reading as 1."""
    return written(p, 2 if not 0.99 < p < 1 else min(math.ceil(-math.log10(1 - p)) + 1, 6))


def percent(fraction: float) -> str:
    return f"{100 * fraction:.6g}%"


def is_round(sigmas: float) -> bool:
    """Say whether a band was given in σ, and not by its coverage."""
    return round(sigmas, 1) == sigmas


def quantile(sigmas: float) -> str:
    """Return the edge of a band by the share of experiments below it, such as `97.5%`."""
    return f"{round(100 * NormalDist().cdf(sigmas), 3):g}%"


def file_names(names: Iterable[str], *, longest: int) -> list[str]:
    """Return a safe file name for each name. They differ also where the file system ignores letter case."""
    taken: set[str] = set()
    result = []
    for name in names:
        ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = re.sub(r"[^A-Za-z0-9-]+", "_", re.sub(r"(?<=\d)\.(?=\d)", "p", ascii_name))
        unique = stem = stem[:longest].strip("_-") or "unnamed"
        count = 1
        while unique.lower() in taken:
            count += 1
            unique = f"{stem}_{count}"
        taken.add(unique.lower())
        result.append(unique)
    return result


@lru_cache(1024)
def is_valid_math(label: str) -> bool:
    """Return whether matplotlib can typeset what stands between the label's dollar signs."""
    try:
        if "$" in label:
            MathTextParser("path").parse(label.replace("\n", " "))
    except ValueError:
        return False
    return True
