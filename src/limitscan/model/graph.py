"""All the formulas and shapes that a model uses, as one list of steps in which nothing is computed twice."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from struct import pack

from limitscan.model.spec import SQRT_MU, Discrete, Formula, Model, Program, Step

Key = tuple[str, tuple[int, ...], int, bytes, bytes]


class Graph:
    """Step i is `operations[i]` on the earlier steps `arguments[i]`; the other lists are the fields of a `Step`.

    A parameter is a step `input`. A set of parameters is an integer, whose bit k stands for the k-th of `inputs`.
    """

    def __init__(
        self,
        formulas: Mapping[str, Formula],
        names: Iterable[str],
        shapes: Iterable[Program],
        discrete: Mapping[str, Discrete],
    ) -> None:
        self._formulas = formulas
        self._places: dict[Key, int] = {}
        self.depends: list[int] = []  # by step: the set of its parameters
        self.inputs: dict[str, int] = {}
        self.named: dict[str, int] = {}  # the steps of formulas
        for name in names:
            self._expression(name)
        self.shapes = {shape: self._program(shape.names, shape.steps) for shape in shapes}
        self.penalties = [  # the steps of the discrete parameters' terms in -ln L
            self._add(("choose", (self.inputs[name], *map(self._expression, constraint.penalties)), 1, b"", b""))
            for name, constraint in discrete.items()
            if name in self.inputs
        ]
        columns = tuple(zip(*self._places, strict=True)) or ((),) * 5
        self.operations: Sequence[str] = columns[0]
        self.arguments: Sequence[tuple[int, ...]] = columns[1]
        self.sizes: Sequence[int] = columns[2]
        self.numbers: Sequence[bytes] = columns[3]
        self.indices: Sequence[bytes] = columns[4]
        self._names = list(self.inputs)

    def _add(self, key: Key) -> int:
        place = self._places.setdefault(key, len(self.depends))
        if place == len(self.depends):
            depends = 0
            for argument in key[1]:
                depends |= self.depends[argument]
            self.depends.append(depends)
        return place

    def _program(self, inputs: Iterable[Formula | str | float], steps: Sequence[Step]) -> int:
        places = list(map(self._expression, inputs))
        for step in steps:
            arguments = tuple(map(places.__getitem__, step.arguments))
            places.append(self._add((step.operation, arguments, step.size, step.numbers, step.indices)))
        return places[-1]

    def _expression(self, expression: Formula | str | float) -> int:
        if isinstance(expression, Formula):
            if expression.operation == "run":
                return self._program(expression.arguments, expression.steps)
            return self._add((expression.operation, tuple(map(self._expression, expression.arguments)), 1, b"", b""))
        if not isinstance(expression, str):
            return self._add(("constant", (), 1, pack("<d", expression), b""))
        if expression in self._formulas:
            if expression not in self.named:
                self.named[expression] = self._expression(self._formulas[expression])
            return self.named[expression]
        if expression not in self.inputs:
            place = self._add(("input", (), 1, b"", expression.encode()))
            self.depends[place] = 1 << len(self.inputs)
            self.inputs[expression] = place
        return self.inputs[expression]

    def names(self, parameters: int) -> list[str]:
        """Return the names in a set of parameters."""
        found = []
        while parameters:
            bit = parameters.bit_length() - 1
            found.append(self._names[bit])
            parameters ^= 1 << bit
        return found

    def parameters_in(self, name: str) -> list[str]:
        """Return the parameters of a formula, or else the name itself."""
        return self.names(self.depends[self.named[name]]) if name in self.named else [name]


@lru_cache(maxsize=3)  # points that differ in their templates alone have one graph
def _graph(
    formulas: tuple[tuple[str, Formula], ...],
    names: tuple[str, ...],
    shapes: tuple[Program, ...],
    discrete: tuple[tuple[str, Discrete], ...],
) -> Graph:
    return Graph(dict(formulas), names, shapes, dict(discrete))


def graph_of(model: Model) -> Graph:
    memo = vars(model)
    if "graph" not in memo:
        samples = [sample for channel in model.channels for sample in channel.samples]
        root = model.formula(SQRT_MU)
        assert root
        formulas = {SQRT_MU: root} | model.formulas
        used = set(model.penalties).union(*(s.names if model.formulas else s.scales for s in samples))
        shapes = tuple(sample.shape for sample in samples if sample.shape)
        declared = model.parameters.items() if shapes or model.formulas else ()
        discrete = tuple((name, p.constraint) for name, p in declared if isinstance(p.constraint, Discrete))
        names = tuple(name for name in formulas if name in used)
        memo["graph"] = _graph(tuple(formulas.items()), names, shapes, discrete)
    return memo["graph"]
