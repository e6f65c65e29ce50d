"""Lays the graph of a model's formulas and shapes out as a `Tape`, and tells what its discrete choices use."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import NamedTuple, TypeAlias

import numpy as np

from limitscan.config.caps import MAX_TAPE_NUMBERS
from limitscan.errors import InputError
from limitscan.likelihood.arrays import OPERATIONS, Derivatives, Indices, Tape, indices, starts
from limitscan.model.graph import Graph

Span: TypeAlias = tuple[int, int]  # among the tape's values

_ONE, _MINUS_ONE = (0, 1), (1, 2)
_BY = ((0, None), (0, 0), (1, None), (0, 1), (1, 1))  # the arguments of a step's derivatives, in the order of storage
_CODES = {operation: code for code, operation in enumerate(OPERATIONS)}
_FLAT = ("less", "at_most", "equal", "floor")  # which have no slope
# How many of its derivatives an operation stores, where it is not two for one argument or five for two.
_STORED = {"only_if": 1, "piecewise": 2} | dict.fromkeys(
    ("input", "add", "sub", "mul", "exp", "dot", "linear", "stack", "convolve", "choose"), 0
)


class Choices(NamedTuple):
    """A discrete parameter, whose `slot` holds one of 0, 1, 2... and is not fitted.

    Value k adds `penalties[k]` to -ln L, and nothing then depends on the floating parameters in the slots `idle[k]`.
    """

    slot: int
    penalties: tuple[float, ...]
    idle: tuple[Indices, ...]


def _differentiated(graph: Graph, floating: int) -> list[int]:
    """Return for each step the set of floating parameters in which it has a slope."""
    sets: list[int] = []
    for operation, arguments, depends in zip(graph.operations, graph.arguments, graph.depends, strict=True):
        own = depends & floating if operation == "input" else 0
        if operation not in _FLAT:
            for argument in arguments[:1] if operation == "only_if" else arguments:
                own |= sets[argument]
        sets.append(own)
    return sets


def _partials(
    operation: str, step: int, arguments: Sequence[int], values: list[int], stored: range
) -> list[Span | None]:
    """Return where a step's derivatives are: by its first argument, that twice, its second, both, and that twice."""
    own, first, second = ((values[one], values[one + 1]) for one in (step, arguments[0], arguments[-1]))
    if operation in ("add", "sub"):
        return [_ONE, None, _ONE if operation == "add" else _MINUS_ONE]
    if operation in ("mul", "dot", "convolve"):
        return [second, None, first, _ONE]
    return [own, own] if operation == "exp" else [(start, start + stored.step) for start in stored]


def _derivatives(graph: Graph, sets: list[int], values: list[int], stored: list[int]) -> list[Derivatives]:
    """Return the first and the second derivatives. `values` and `stored` are the starts of the steps' numbers."""
    found: tuple[list[tuple[int, ...]], ...] = ([], [])
    for step, (operation, arguments) in enumerate(zip(graph.operations, graph.arguments, strict=True)):
        if not sets[step] or not arguments:
            continue
        if operation in ("stack", "choose", "linear"):
            places = accumulate((graph.sizes[one] if operation == "stack" else 1 for one in arguments), initial=0)
            found[0].extend(
                (step, one, place, *_ONE) for one, place in zip(arguments, places, strict=False) if sets[one]
            )
            continue
        own = range(stored[step], stored[step + 1], graph.sizes[step])
        for (i, j), span in zip(_BY, _partials(operation, step, arguments, values, own), strict=False):
            if span and j is None and sets[arguments[i]]:
                found[0].append((step, arguments[i], i, *span))
            elif span and j is not None and sets[a := arguments[i]] and sets[b := arguments[j]]:
                # With the vector first, the sum over its elements is taken once for each of its parameters.
                a, b = (a, b) if graph.sizes[a] >= graph.sizes[b] else (b, a)
                found[1].append((step, a, 2 * b + (i != j), *span))
    tables = (np.array(rows, np.uint32).reshape(-1, 5).T.copy() for rows in found)
    return [
        Derivatives(steps.searchsorted(np.arange(len(sets) + 1)).astype(np.uint32), *rest) for steps, *rest in tables
    ]


@lru_cache(maxsize=2)
def lay_out_tape(
    graph: Graph,
    input_slots: tuple[int, ...],
    n_global: int,
    results: tuple[tuple[int, int], ...],
    terms: tuple[int, ...],
) -> Tape:
    """`input_slots` are those of the graph's inputs, `results` pairs of a step and its slot, and `terms` steps."""
    slot_of = dict(zip(graph.inputs, input_slots, strict=True))
    sets = _differentiated(graph, sum(1 << bit for bit, slot in enumerate(input_slots) if slot < n_global))
    lists = {own: sorted(map(slot_of.__getitem__, graph.names(own))) for own in set(sets)}
    first = dict(zip(lists, starts(map(len, lists.values())).tolist(), strict=False))
    counts, sizes = indices(map(int.bit_count, sets)), indices(graph.sizes)
    stored = indices(
        _STORED.get(operation, 2 if len(arguments) == 1 else 5) if own else 0
        for operation, arguments, own in zip(graph.operations, graph.arguments, sets, strict=True)
    )
    if (numbers := float((2.0 + counts + stored) @ sizes)) > MAX_TAPE_NUMBERS:
        raise InputError(
            f"the model's shapes and their derivatives would take {8e-9 * numbers:.0f} GB, but the limit is "
            f"{8e-9 * MAX_TAPE_NUMBERS:.0f} GB. Put the events in bins, merge bins, or fix some parameters."
        )
    slots = np.zeros(len(sets), np.uint32)
    slots[list(graph.inputs.values())] = input_slots
    entries = [
        entry if operation == "linear" else b""
        for operation, entry in zip(graph.operations, graph.indices, strict=True)
    ]
    value_start = starts(graph.sizes) + 2
    partial_start = value_start[-1] + starts((stored * sizes.astype(int)).tolist())
    slopes, curvatures = _derivatives(graph, sets, value_start.tolist(), partial_start.tolist())
    return Tape(
        operation=indices(map(_CODES.__getitem__, graph.operations)),
        argument_start=starts(map(len, graph.arguments)),
        argument=indices(chain.from_iterable(graph.arguments)),
        value_start=value_start,
        number_start=starts(len(numbers) // 8 for numbers in graph.numbers),
        number=np.frombuffer(b"".join(graph.numbers), "<f8").astype(float),
        entry_start=starts(len(entry) // 4 for entry in entries),
        entry=np.frombuffer(b"".join(entries), "<u4").astype(np.uint32),
        input_slot=slots,
        parameter_first=indices(map(first.__getitem__, sets)),
        parameter_count=counts,
        parameter=indices(chain.from_iterable(lists.values())),
        partial_start=partial_start,
        slopes=slopes,
        curvatures=curvatures,
        gradient_start=starts((counts * sizes.astype(int)).tolist()),
        result_step=indices(step for step, _ in results),
        result_slot=indices(slot for _, slot in results),
        choice_step=indices(step for step, operation in enumerate(graph.operations) if operation == "choose"),
        term_step=indices(terms),
        root_step=indices((*(step for step, _ in results), *terms, *graph.shapes.values())),
    )


def idle_parameters(graph: Graph, roots: Iterable[int], name: str, count: int, elsewhere: set[str]) -> list[set[str]]:
    """Return for each value of a discrete parameter those that only its other values use."""
    reached, always, by_choice = set(roots), 0, [0] * count
    for step in range(len(graph.operations) - 1, -1, -1):
        if step not in reached:
            continue
        arguments: Sequence[int] = graph.arguments[step]
        if graph.operations[step] == "choose" and arguments[0] == graph.inputs[name]:
            by_choice = [own | graph.depends[choice] for own, choice in zip(by_choice, arguments[1:], strict=True)]
        elif graph.depends[step] & graph.depends[graph.inputs[name]] and arguments:
            reached.update(arguments)
        else:
            always |= graph.depends[step]
    some = set().union(*map(graph.names, by_choice)) - elsewhere
    return [some.difference(graph.names(own | always)) for own in by_choice]


def floating_slots(names: Iterable[str], index: Mapping[str, int], mu: int) -> Indices:
    return indices(sorted(index[name] for name in names if index[name] < mu))
