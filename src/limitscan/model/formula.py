"""Arithmetic as text to a `Formula`, and its value for given numbers. The text is parsed, never executed.

The grammar is that of ROOT's TFormula: C's operators, ^ or ** for powers, @0 for a numbered argument, and the functions
of `formula_library`, in any letter case and with or without a namespace such as `TMath::`.
"""

import math
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from msgspec.structs import replace

from limitscan.config.caps import MAX_DEPTH
from limitscan.errors import InputError
from limitscan.model.formula_library import ALIASES, ARITY, DEFINITIONS, OPERATIONS, ROOT_CONSTANTS
from limitscan.model.programs import run_steps
from limitscan.model.spec import Formula, Operation
from limitscan.words import suggestion

Expression: TypeAlias = Formula | str | float

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
         |(?P<name>@[0-9]+|x\[[0-9]+\]|[^\W\d]\w*(?:::\w+)*|`[^`]+`)
         |(?P<symbol>\*\*|&&|\|\||[<>=!]=|\S))""",
    re.VERBOSE,
)
_NAMESPACE = re.compile(r"^(?:tmath|std|root::math)::")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LEVELS = (("||",), ("&&",), _COMPARISONS, ("+", "-"), ("*", "/", "%"))  # from the loosest to the tightest
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}
_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "div"}
# A sum of n terms is a tree n deep, which everything that walks a formula must be able to descend.
_MAX_OPERATIONS = 250


class _Term(NamedTuple):
    """A part of a formula. It `is_whole` if C++ gives it an integer type."""

    expression: Expression
    is_whole: bool = False


def _size(expression: Expression) -> int:
    return 1 + sum(map(_size, expression.arguments)) if isinstance(expression, Formula) else 0


def _formula(operation: str, *arguments: Expression) -> Formula:
    return Formula(cast(Operation, operation), arguments)


def _is_zero(expression: Expression) -> Formula:
    return _formula("equal", expression, 0.0)


def _condition(symbol: str, left: Expression, right: Expression) -> Formula:
    """Return a comparison, or a logical operation, as a formula that is 1 or 0."""
    if symbol in ("&&", "||"):
        return _is_zero(_formula("add" if symbol == "&&" else "mul", _is_zero(left), _is_zero(right)))
    if symbol in ("==", "!="):
        equal = _formula("equal", left, right)
        return equal if symbol == "==" else _is_zero(equal)
    operation = "at_most" if symbol.endswith("=") else "less"
    return _formula(operation, left, right) if symbol.startswith("<") else _formula(operation, right, left)


class _Parser:
    """Recursive descent, with the binary operators taken by their precedence."""

    def __init__(self, text: str, names: Mapping[str, Expression] | None, is_root: bool, truncates: bool) -> None:
        self.text, self.names, self.is_root, self.truncates = text, names, is_root, truncates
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

    def made(self, expression: Expression, parts: Sequence[_Term], is_whole: bool = False) -> _Term:
        """Return a new term, and count the operations that it adds to its parts."""
        self.operations += _size(expression) - sum(_size(part.expression) for part in parts)
        if self.operations > _MAX_OPERATIONS:
            raise self.error(f"there are more operations than the limit of {_MAX_OPERATIONS}.")
        return _Term(expression, is_whole)

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"the nesting is deeper than the limit of {MAX_DEPTH}.")

    def choice(self) -> _Term:
        condition = self.chain(0)
        if not self.take("?"):
            return condition
        self.descend()
        yes = self.choice()
        self.expect(":")
        no = self.choice()
        self.depth -= 1
        if_so = _formula("only_if", yes.expression, condition.expression)
        otherwise = _formula("only_if", no.expression, _is_zero(condition.expression))
        return self.made(_formula("add", if_so, otherwise), [condition, yes, no], yes.is_whole and no.is_whole)

    def chain(self, loosest: int) -> _Term:
        left = self.signed()
        while (level := _PRECEDENCE.get(self.tokens[-1][1], -1)) >= loosest:
            symbol = self.tokens.pop()[1]
            left = self.binary(symbol, left, self.chain(level + 1))
            if symbol in _COMPARISONS and self.take(*_COMPARISONS):
                raise self.error("comparisons cannot be chained. Write a < x && x < b.")
        return left

    def binary(self, symbol: str, left: _Term, right: _Term) -> _Term:
        a, b, is_whole = left.expression, right.expression, left.is_whole and right.is_whole
        if symbol == "%":
            if not (self.is_root and is_whole):
                raise self.error("'%' is not expected here. Write a fraction, or fmod(a, b) for a remainder.")
            return self.made(self.defined("fmod", [a, b]), [left, right], True)
        if symbol not in _ARITHMETIC:
            return self.made(_condition(symbol, a, b), [left, right], True)
        result = _formula(_ARITHMETIC[symbol], a, b)
        if symbol == "/" and self.is_root and is_whole and (names_in(result) or not evaluate(result, {}).is_integer()):
            if self.truncates:
                return self.made(self.defined("trunc", [result]), [left, right], True)
            raise self.error("ROOT divides whole numbers without the remainder, so that 1/2 is 0. Write 1./2 for half.")
        return self.made(result, [left, right], is_whole)

    def signed(self) -> _Term:
        self.descend()
        sign = self.take("+", "-", "!")
        term = self.signed() if sign else self.power()
        self.depth -= 1
        value = term.expression
        if sign == "!":
            return self.made(_is_zero(value), [term], True)
        if sign == "-":
            return self.made(
                -value if isinstance(value, float) else _formula("mul", -1.0, value), [term], term.is_whole
            )
        return term

    def power(self) -> _Term:
        base = self.atom()
        if not self.take("^", "**"):
            return base
        exponent = self.signed()
        return self.made(_formula("pow", base.expression, exponent.expression), [base, exponent])

    def atom(self) -> _Term:
        kind, token = self.tokens.pop()
        if kind == "number" and math.isfinite(float(token)):
            if self.is_root and token.isdigit() and token.startswith("0") and float(token) > 7:
                raise self.error(f"ROOT reads {token} in base 8. Remove the leading 0.")
            return _Term(float(token), token.isdigit())
        if kind == "name":
            return self.call(token) if self.take("(") else self.name(token.strip("`"))
        if token != "(":
            raise self.error(f"{token!r} is not expected here." if token else "a number or name is missing at the end.")
        inner = self.choice()
        self.expect(")")
        return inner

    def name(self, name: str) -> _Term:
        if self.names is not None and name in self.names:
            return self.made(self.names[name], [])
        if name == "pi":
            return _Term(math.pi)
        if self.is_root and name in ROOT_CONSTANTS:
            return self.made(parse(ROOT_CONSTANTS[name]), [], ROOT_CONSTANTS[name].isdigit())
        if self.names is not None:
            raise self.error(f"{name} is unknown. {suggestion(name, self.names)}")
        return _Term(name)

    def call(self, written: str) -> _Term:
        function = _NAMESPACE.sub("", written.lower())
        function = ALIASES.get(function, function)
        if function not in ARITY and function not in DEFINITIONS:
            raise self.error(f"{written} is not a known function. {suggestion(function, [*ARITY, *DEFINITIONS])}")
        terms = []
        if not self.take(")"):
            terms.append(self.choice())
            while self.take(","):
                terms.append(self.choice())
            self.expect(")")
        arguments = [term.expression for term in terms]
        if function in DEFINITIONS:
            return self.made(self.defined(function, arguments), terms, _gives_whole(function, terms))
        if function in ("min", "max") and len(terms) > 1:
            return reduce(
                lambda a, b: self.made(_formula(function, a.expression, b.expression), [a, b], a.is_whole & b.is_whole),
                terms,
            )
        if len(terms) != ARITY[function]:
            raise self.error(f"{written} takes {ARITY[function]} argument(s), not {len(terms)}.")
        return self.made(_formula(function, *arguments), terms, _gives_whole(function, terms))

    def defined(self, function: str, arguments: list[Expression]) -> Expression:
        signature, text = DEFINITIONS[function]
        defaults = dict(word.partition("=")[::2] for word in signature.split())
        left_out = list(defaults.values())[len(arguments) :]
        if len(arguments) > len(defaults) or not all(left_out):
            raise self.error(f"{function} takes ({', '.join(signature.split())}), not {len(arguments)} argument(s).")
        return substitute(parse(text), dict(zip(defaults, [*arguments, *map(float, left_out)], strict=True)))


def _gives_whole(function: str, arguments: Sequence[_Term]) -> bool:
    return function in ("int", "nint") or (function in ("abs", "sign") and arguments[0].is_whole)


def parse(
    text: str, names: Mapping[str, Expression] | None = None, *, is_root: bool = False, truncates: bool = False
) -> Expression:
    """Return the formula in `text`. With `names`, only those may occur, and each is replaced by what it maps to.

    A formula that was written for ROOT may use its constants, and is refused where C++ would read it in another way
    than arithmetic does. With `truncates`, whole numbers divide without the remainder, as in C++.
    """
    parser = _Parser(text, names, is_root, truncates)
    term = parser.choice()
    parser.expect("")
    return term.expression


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
        return replace(expression, arguments=tuple(substitute(part, names) for part in expression.arguments))
    return names.get(expression, expression) if isinstance(expression, str) else expression


def evaluate(expression: Expression, values: Mapping[str, Any]) -> Any:
    """Return the value for these numbers or arrays. Where it is not defined it is NaN or infinite."""
    if isinstance(expression, Formula):
        arguments = [evaluate(part, values) for part in expression.arguments]
        if expression.operation == "run":
            return run_steps(expression.steps, arguments)[0]
        with np.errstate(all="ignore"):
            return OPERATIONS[expression.operation](*arguments)
    return values[expression] if isinstance(expression, str) else expression
