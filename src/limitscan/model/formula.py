"""Arithmetic as text to a `Formula`, and its value for given numbers. The text is parsed, never executed.

The grammar covers Python's and ROOT's spellings: + - * /, ^ or ** for powers, @0 for a numbered argument, and
functions with or without `TMath::`.
"""

import math
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeAlias, cast

import numpy as np

from limitscan.config.caps import MAX_DEPTH
from limitscan.errors import InputError
from limitscan.model import reproducible
from limitscan.model.spec import Formula, Operation
from limitscan.words import suggestion

Expression: TypeAlias = Formula | str | float

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
         |(?P<name>@[0-9]+|[^\W\d]\w*(?:::\w+)?|`[^`]+`)
         |(?P<symbol>\*\*|\S))""",
    re.VERBOSE,
)
_NUMPY: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": reproducible.power,
    "min": np.minimum,
    "max": np.maximum,
    "exp": reproducible.exp,
    "log": reproducible.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": reproducible.sin,
    "cos": reproducible.cos,
    "tanh": reproducible.tanh,
    "atan": reproducible.atan,
    "erf": reproducible.erf,
}
_ALIASES = {"power": "pow", "ln": "log", "fabs": "abs", "arctan": "atan"}
_ARITY = {"pow": 2, "min": 2, "max": 2} | dict.fromkeys(
    ["exp", "log", "log10", "sqrt", "abs", "sin", "cos", "tan", "tanh", "atan", "erf"], 1
)
# A sum of n terms is a tree n deep, which everything that walks a formula must be able to descend.
_MAX_OPERATIONS = 250


def _size(expression: Expression) -> int:
    return 1 + sum(map(_size, expression.arguments)) if isinstance(expression, Formula) else 0


class _Parser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, text: str, names: Mapping[str, Expression] | None) -> None:
        self.text, self.names = text, names
        matches = _TOKEN.finditer(text.replace("−", "-").rstrip())
        self.tokens = [("end", ""), *reversed([(str(m.lastgroup), m.group().strip()) for m in matches])]
        self.depth = self.operations = 0

    def error(self, problem: str) -> InputError:
        return InputError(f"in the formula {self.text[:200]!r}, {problem}")

    def take(self, *symbols: str) -> str | None:
        return self.tokens.pop()[1] if self.tokens[-1][1] in symbols else None

    def expect(self, symbol: str) -> None:
        if self.take(symbol) is None:
            found = self.tokens[-1][1]
            raise self.error(f"{found!r} is not expected here." if found else f"a {symbol} is missing.")

    def count(self, operations: int) -> None:
        self.operations += operations
        if self.operations > _MAX_OPERATIONS:
            raise self.error(f"there are more operations than the limit of {_MAX_OPERATIONS}.")

    def apply(self, operation: str, *arguments: Expression) -> Formula:
        self.count(1)
        return Formula(cast(Operation, operation), arguments)

    def sum(self) -> Expression:
        left = self.product()
        while symbol := self.take("+", "-"):
            left = self.apply("add" if symbol == "+" else "sub", left, self.product())
        return left

    def product(self) -> Expression:
        left = self.signed()
        while symbol := self.take("*", "/"):
            left = self.apply("mul" if symbol == "*" else "div", left, self.signed())
        return left

    def signed(self) -> Expression:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"the nesting is deeper than the limit of {MAX_DEPTH}.")
        sign = self.take("+", "-")
        value = self.signed() if sign else self.power()
        self.depth -= 1
        if sign != "-":
            return value
        return -value if isinstance(value, float) else self.apply("mul", -1.0, value)

    def power(self) -> Expression:
        base = self.atom()
        return self.apply("pow", base, self.signed()) if self.take("^", "**") else base

    def atom(self) -> Expression:
        kind, token = self.tokens.pop()
        if kind == "number" and math.isfinite(float(token)):
            return float(token)
        if kind == "name":
            return self.call(token) if self.take("(") else self.name(token.strip("`"))
        if token != "(":
            raise self.error(f"{token!r} is not expected here." if token else "a number or name is missing at the end.")
        inner = self.sum()
        self.expect(")")
        return inner

    def name(self, name: str) -> Expression:
        if self.names is not None and name in self.names:
            self.count(_size(self.names[name]))
            return self.names[name]
        if name == "pi":
            return math.pi
        if self.names is not None:
            raise self.error(f"{name} is unknown. {suggestion(name, self.names)}")
        return name

    def call(self, written: str) -> Expression:
        function = written.lower().removeprefix("tmath::").removeprefix("std::")
        function = _ALIASES.get(function, function)
        if function == "pi" and self.take(")"):
            return math.pi
        if function not in _ARITY:
            raise self.error(f"{written} is not a known function. {suggestion(function, _ARITY)}")
        arguments = [self.sum()]
        while self.take(","):
            arguments.append(self.sum())
        self.expect(")")
        if function in ("min", "max") and len(arguments) > 1:
            return reduce(lambda left, right: self.apply(function, left, right), arguments)
        if len(arguments) != _ARITY[function]:
            raise self.error(f"{written} takes {_ARITY[function]} argument(s), not {len(arguments)}.")
        if function == "log10":
            return self.apply("div", self.apply("log", *arguments), math.log(10))
        if function == "tan":
            self.count(_size(arguments[0]))
            return self.apply("div", self.apply("sin", *arguments), self.apply("cos", *arguments))
        return self.apply(function, *arguments)


def parse(text: str, names: Mapping[str, Expression] | None = None) -> Expression:
    """Return the formula in `text`. With `names`, only those may occur, and each is replaced by what it maps to."""
    parser = _Parser(text, names)
    expression = parser.sum()
    parser.expect("")
    return expression


def as_formula(expression: Expression) -> Formula:
    """Return a lone name or number as a formula, for `Model.formulas`."""
    return expression if isinstance(expression, Formula) else Formula("mul", (1.0, expression))


def names_in(expression: Expression) -> set[str]:
    if isinstance(expression, Formula):
        return set().union(*map(names_in, expression.arguments))
    return {expression} if isinstance(expression, str) else set()


def substitute(expression: Expression, names: Mapping[str, Expression]) -> Expression:
    """Return the expression with these names replaced."""
    if isinstance(expression, Formula):
        return Formula(expression.operation, tuple(substitute(part, names) for part in expression.arguments))
    return names.get(expression, expression) if isinstance(expression, str) else expression


def evaluate(expression: Expression, values: Mapping[str, Any]) -> Any:
    """Return the value for these numbers or arrays. Where it is not defined it is NaN or infinite."""
    if isinstance(expression, Formula):
        with np.errstate(all="ignore"):
            return _NUMPY[expression.operation](*(evaluate(part, values) for part in expression.arguments))
    return values[expression] if isinstance(expression, str) else expression
