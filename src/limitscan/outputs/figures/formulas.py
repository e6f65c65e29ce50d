"""Typeset each formula once. It takes longer than all else in a figure, and matplotlib forgets it with each file."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import lru_cache, partial
from typing import Any

from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser

_parse = MathTextParser.parse
_remembered = lru_cache(4096)(partial(_parse, MathTextParser("path")))


@contextmanager
def formulas_remembered() -> Iterator[None]:
    """Share the formulas among all figures that are saved as vector graphics in this context."""

    def parse(_: Any, text: str, dpi: float = 72, prop: FontProperties | None = None) -> Any:
        return _remembered(text, dpi, copy(prop))  # a key must not change

    MathTextParser.parse = parse  # type: ignore[assignment, method-assign]
    try:
        yield
    finally:
        MathTextParser.parse = _parse  # type: ignore[method-assign]
