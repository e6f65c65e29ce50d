"""Builds `Program`s with ordinary arithmetic on `Node`s, each a scalar or a vector.

    x, mean, sigma = constant(nodes), named("mean"), named("sigma")
    density = exp(-0.5 * ((x - mean) / sigma) ** 2)
    sample = Sample("peak", np.ones(len(nodes)), shape=program(density / dot(density, weights)))

Numbers and arrays may stand for nodes. Operations act element by element, and a scalar goes with a vector of any size.
Two observables are two constants, flattened over the same grid. Whatever depends on no name is computed at once, and
reproducibly. A node that is used twice, or built twice, is one step of the program.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from operator import add, mul
from struct import pack, unpack
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from limitscan.model.programs import apply, matrix_of, numbers_of
from limitscan.model.spec import Array, Formula, Morphs, Operation, Program, Step

_MOST_MULTIPLIED_POWER = 16


class Node:
    """A name, or a step with the nodes that it takes. `==` compares identities: `equal` compares values."""

    __slots__ = ("arguments", "step")
    __array_ufunc__ = None  # so that an array on the left hands the operation over

    def __init__(self, step: Step | str, arguments: tuple[Node, ...] = ()) -> None:
        self.step, self.arguments = step, arguments

    @property
    def size(self) -> int:
        return 1 if isinstance(self.step, str) else self.step.size

    @property
    def value(self) -> Array | None:
        """The numbers of a constant, and None for a node that depends on a name."""
        return None if self.arguments or isinstance(self.step, str) else numbers_of(self.step)

    def __bool__(self) -> bool:
        raise TypeError("a node is neither true nor false: use where(), or compare it with None")

    def __add__(self, other: Value) -> Node:
        return operate("add", self, other)

    def __radd__(self, other: Value) -> Node:
        return operate("add", other, self)

    def __sub__(self, other: Value) -> Node:
        return operate("sub", self, other)

    def __rsub__(self, other: Value) -> Node:
        return operate("sub", other, self)

    def __mul__(self, other: Value) -> Node:
        return operate("mul", self, other)

    def __rmul__(self, other: Value) -> Node:
        return operate("mul", other, self)

    def __truediv__(self, other: Value) -> Node:
        return operate("div", self, other)

    def __rtruediv__(self, other: Value) -> Node:
        return operate("div", other, self)

    def __pow__(self, other: Value) -> Node:
        return operate("pow", self, other)

    def __rpow__(self, other: Value) -> Node:
        return operate("pow", other, self)

    def __neg__(self) -> Node:
        return operate("mul", -1.0, self)

    def __abs__(self) -> Node:
        return operate("abs", self)

    def __lt__(self, other: Value) -> Node:
        return operate("less", self, other)

    def __le__(self, other: Value) -> Node:
        return operate("at_most", self, other)

    def __gt__(self, other: Value) -> Node:
        return operate("less", other, self)

    def __ge__(self, other: Value) -> Node:
        return operate("at_most", other, self)


Value: TypeAlias = Node | float | Array


def _as_bytes(values: ArrayLike) -> bytes:
    # Adding 0 turns -0 into 0, and NaN has one form: processors differ in both.
    if isinstance(values, float | int) and values == values:
        return pack("<d", values + 0.0)
    numbers = np.asarray(values, "<f8") + 0.0
    return np.where(np.isnan(numbers), np.nan, numbers).tobytes()


def constant(values: ArrayLike) -> Node:
    """Return a number, or an array flattened to a vector."""
    numbers = _as_bytes(values)
    return Node(Step("constant", (), len(numbers) // 8, numbers))


def named(name: str) -> Node:
    """Return a parameter, or a formula of `Model.formulas`."""
    return Node(name)


def as_node(value: Value) -> Node:
    return value if isinstance(value, Node) else constant(value)


def _made(step: Step, arguments: Sequence[Node]) -> Node:
    values = [value for node in arguments if (value := node.value) is not None]
    return constant(apply(step, values)) if len(values) == len(arguments) else Node(step, tuple(arguments))


def _common_size(nodes: Sequence[Node]) -> int:
    if len(sizes := {node.size for node in nodes} - {1}) > 1:
        raise ValueError(f"vectors of the sizes {sorted(sizes)} do not go together")
    return sizes.pop() if sizes else 1


def _number(node: Node) -> float | None:
    step = node.step
    return None if node.arguments or isinstance(step, str) or step.size != 1 else unpack("<d", step.numbers)[0]


def _whole_power(base: Node, exponent: int) -> Node:
    if exponent == 1:
        return base
    root = _whole_power(base, exponent // 2)
    return root * root * base if exponent % 2 else root * root


def _cheaper(operation: Operation, a: Node, b: Node) -> Node | None:
    """Return the same result with less work for the likelihood, if there is a way."""
    left, right = _number(a), _number(b)
    if (operation, right) in (("add", 0), ("sub", 0), ("mul", 1), ("div", 1)):
        return a
    if (operation, left) in (("add", 0), ("mul", 1)):
        return b
    if a.value is not None and b.value is not None:
        return None
    if operation == "div" and (b.size < a.size or b.value is not None):
        return a * (1 / b)
    if operation == "pow" and right in range(1, _MOST_MULTIPLIED_POWER + 1):
        return _whole_power(a, int(right or 0))
    if operation == "pow" and a.size > 1 and a.value is not None and a.value.min() > 0:
        return exp(b * log(a))
    if operation == "only_if" and right is not None:
        return a if right else constant(np.zeros(a.size))
    return None


def operate(operation: Operation, *arguments: Value) -> Node:
    """Return any `Operation` of formulas, element by element."""
    nodes = list(map(as_node, arguments))
    cheaper = _cheaper(operation, *nodes) if len(nodes) == 2 else None
    return _made(Step(operation, (), _common_size(nodes)), nodes) if cheaper is None else cheaper


exp, log, sqrt, floor = (partial(operate, name) for name in ("exp", "log", "sqrt", "floor"))
sin, cos, tanh, atan = (partial(operate, name) for name in ("sin", "cos", "tanh", "atan"))
erf, erfc, lgamma = (partial(operate, name) for name in ("erf", "erfc", "lgamma"))
minimum, maximum, equal, faddeeva = (partial(operate, name) for name in ("min", "max", "equal", "faddeeva"))


def product(factors: Iterable[Value]) -> Node:
    return reduce(mul, factors, constant(1.0))


def total(terms: Iterable[Value]) -> Node:
    return reduce(add, terms, constant(0.0))


def smooth_sign(x: Node) -> Node:
    """Return (3x⁵ - 10x³ + 15x) / 8 within ±1, and the sign of x beyond: the h of `Morphs`."""
    x = minimum(maximum(x, -1.0), 1.0)
    return x * (x * x * (3 * (x * x) - 10) + 15) / 8


def morph_sum(morphs: Morphs) -> Node:
    """Return how far a sample's morphs move its template, or its logarithm."""
    each = zip(map(named, morphs.names), morphs.slope, morphs.bend, morphs.steepness, strict=True)
    return total(x * (slope + smooth_sign(k * x) * bend if bend.any() else slope) for x, slope, bend, k in each)


def log_factor(x: Node, log_down: Value, log_up: Value) -> Node:
    """Return the logarithm of Combine's asymmetric lnN, which joins its two slopes within ±1/2."""
    return x * ((log_up - log_down) / 2 + smooth_sign(2 * x) * ((log_up + log_down) / 2))


def where(condition: Value, yes: Value, no: Value) -> Node:
    """Return `yes` where the condition is not 0, and else `no`. The one that is not taken may be undefined."""
    return operate("only_if", yes, condition) + operate("only_if", no, equal(condition, 0.0))


def dot(first: Value, second: Value) -> Node:
    """Return the sum of the products, such as an integral from values and weights. 0 times anything counts as 0."""
    nodes = [as_node(first), as_node(second)]
    _common_size(nodes)
    return _made(Step("dot"), nodes)


def linear(vector: Value, rows: ArrayLike, columns: ArrayLike, weights: ArrayLike, size: int) -> Node:
    """Return a sparse matrix times a vector: `size` sums, in which result[rows] += weights * vector[columns].

    The three arrays are broadcast together. This gives integrals over bins, marginals and interpolation.
    """
    node = as_node(vector)
    row, column, weight = (part.ravel() for part in np.broadcast_arrays(rows, columns, weights))
    if len(row) and not (0 <= row.min() <= row.max() < size and 0 <= column.min() <= column.max() < node.size):
        raise ValueError(f"an entry is outside the matrix of {size} rows and {node.size} columns")
    order = np.argsort(row, kind="stable")
    indices = np.concatenate([row[order].searchsorted(np.arange(size + 1)), column[order]]).astype("<u4")
    return _made(Step("linear", (), size, _as_bytes(weight[order]), indices.tobytes()), [node])


def take(vector: Value, indices: ArrayLike) -> Node:
    """Return vector[indices], flattened. A scalar stays as it is."""
    node, columns = as_node(vector), np.ravel(indices)
    if node.size == 1 or np.array_equal(columns, np.arange(node.size)):
        return node
    return linear(node, np.arange(len(columns)), columns, 1.0, len(columns))


def stack(parts: Sequence[Value]) -> Node:
    """Return scalars or vectors one after the other, as one vector."""
    nodes = list(map(as_node, parts))
    return nodes[0] if len(nodes) == 1 else _made(Step("stack", (), sum(node.size for node in nodes)), nodes)


def convolve(first: Value, second: Value) -> Node:
    """Return `np.convolve(first, second, "valid")`. It costs the result's size times that of the shorter vector."""
    long, short = sorted((as_node(first), as_node(second)), key=lambda node: -node.size)
    return _made(Step("convolve", (), long.size - short.size + 1), [long, short])


def choose(name: str, choices: Sequence[Value]) -> Node:
    """Return the choice whose position is the value of the parameter `name`, which has a `Discrete` constraint."""
    nodes = list(map(as_node, choices))
    return Node(Step("choose", (), _common_size(nodes)), (named(name), *nodes))


def piecewise(x: Value, knots: ArrayLike, coefficients: ArrayLike) -> Node:
    """Return sum_k coefficients[i, k] (x - knots[i])^k, for the last of the ascending knots i that is not above x.

    Below the first knot, the first piece continues. This gives splines and look-up tables.
    """
    if np.shape(coefficients)[:-1] != np.shape(knots):
        raise ValueError("each knot needs one row of coefficients")
    node = as_node(x)
    return _made(Step("piecewise", (), node.size), [node, constant(knots), constant(coefficients)])


def in_order(result: Node, below: Callable[[Node], Sequence[Node]] = lambda node: node.arguments) -> Iterator[Node]:
    """Yield each node once, after those below it. A long sum is too deep for recursion."""
    seen, path = {result}, [(result, iter(below(result)))]
    while path:
        for node in path[-1][1]:
            if node not in seen:
                seen.add(node)
                path.append((node, iter(below(node))))
                break
        else:
            yield path.pop()[0]


def program(result: Value) -> Program:
    """Return the program that computes a node, for `Sample.shape`."""
    nodes = list(in_order(as_node(result)))
    names = tuple(dict.fromkeys(node.step for node in nodes if isinstance(node.step, str)))
    places: dict[Step | str, int] = {name: place for place, name in enumerate(names)}
    place_of: dict[Node, int] = {}
    for node in nodes:
        step = node.step
        if not isinstance(step, str):
            step = replace(step, arguments=tuple(map(place_of.__getitem__, node.arguments)))
        place_of[node] = places.setdefault(step, len(places))
    return Program(names, tuple(step for step in places if not isinstance(step, str)))


def formula(result: Value) -> Formula:
    """Return a scalar node as an entry for `Model.formulas`, whose name may then be among a sample's `scales`."""
    if as_node(result).size != 1:
        raise ValueError("a formula is a scalar")
    made = program(result)
    return Formula("run", made.names, made.steps)


def _rebuilt(step: Step, arguments: Sequence[Node]) -> Node:
    if step.operation == "choose" and (index := _number(arguments[0])) is not None:
        return arguments[1 + int(index)] + np.zeros(step.size if arguments[1 + int(index)].size == 1 else 1)
    return _made(step, arguments) if arguments else Node(step)


def _from_steps(steps: Sequence[Step], inputs: list[Node]) -> Node:
    for step in steps:
        inputs.append(_rebuilt(step, [inputs[index] for index in step.arguments]))
    return inputs[-1]


def from_program(source: Program, names: Mapping[str, Value] | None = None) -> Node:
    """Return a program as a node, with any of its names replaced."""
    return _from_steps(source.steps, [from_formula(name, names) for name in source.names])


def from_formula(expression: Formula | str | float, names: Mapping[str, Value] | None = None) -> Node:
    """Return a formula, such as `formula.parse` gives, as a node. `names` replaces some names, by vectors too."""
    if isinstance(expression, str):
        return as_node(names[expression]) if names and expression in names else named(expression)
    if not isinstance(expression, Formula):
        return constant(expression)
    arguments = [from_formula(argument, names) for argument in expression.arguments]
    if expression.operation == "run":
        return _from_steps(expression.steps, arguments)
    return operate(expression.operation, *arguments)


def only_rows(result: Node, rows: ArrayLike) -> Node:
    """Do as `take`, but leave out the work for the other elements, as far back as a sum that needs them."""
    wanted = np.ravel(rows)
    is_unique = len(np.unique(wanted)) == len(wanted)

    def needs_no_others(node: Node) -> bool:
        return node.size == result.size and node.value is not None and not np.delete(node.value, wanted).any()

    def below(node: Node) -> Sequence[Node]:
        if isinstance(node.step, str) or node.step.operation in ("linear", "stack", "convolve"):
            return ()
        if node.step.operation == "dot" and not (is_unique and any(map(needs_no_others, node.arguments))):
            return ()
        return node.arguments[:1] if node.step.operation == "piecewise" else node.arguments

    taken: dict[Node, Node] = {}
    for node in in_order(result, below):
        step = node.step
        inner = [taken[argument] for argument in below(node)]
        if isinstance(step, str) or (node.size == 1 and not inner):
            taken[node] = node
        elif inner:
            size = len(wanted) if node.size > 1 else 1
            taken[node] = Node(replace(step, size=size), (*inner, *node.arguments[len(inner) :]))
        elif step.operation == "linear" and is_unique:
            row, column, weight = matrix_of(step)
            place = np.full(step.size, -1)
            place[wanted] = np.arange(len(wanted))
            kept = place[row] >= 0
            taken[node] = linear(node.arguments[0], place[row[kept]], column[kept], weight[kept], len(wanted))
        elif step.operation == "stack" and len(wanted) and (np.diff(wanted) > 0).all():  # as of nodes and then events
            ends = np.cumsum([0, *(part.size for part in node.arguments)])
            pieces = zip(node.arguments, np.split(wanted, wanted.searchsorted(ends[1:-1])), ends, strict=False)
            taken[node] = stack([only_rows(part, own - start) for part, own, start in pieces if len(own)])
        else:
            taken[node] = take(node, wanted)
    return taken[result]
