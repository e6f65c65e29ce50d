"""How a model's yields depend on its parameters, as far as the form of its formulas and shapes tells."""

from functools import lru_cache

from limitscan.model.graph import Graph, graph_of
from limitscan.model.spec import Model, Sample

_SUMS = ("add", "sub", "linear", "stack", "choose")
_PRODUCTS = ("mul", "dot", "convolve")
_EDGES = ("tanh", "atan", "erf", "erfc")  # along a vector each is a step, and its differences are a peak
_MONOTONIC = ("min", "max", "div", "exp", "log", "sqrt", *_EDGES, *_SUMS, *_PRODUCTS)
_CUTS = ("min", "max", "less", "at_most", "equal", "only_if")


@lru_cache(maxsize=3)
def _degrees(graph: Graph, poi: str) -> list[int]:
    degrees = [0] * len(graph.operations)
    if poi not in graph.inputs:
        return degrees
    first = graph.inputs[poi]
    degrees[first] = 1
    for step in range(first + 1, len(degrees)):
        if graph.depends[step] & graph.depends[first]:
            operation, below = graph.operations[step], [degrees[argument] for argument in graph.arguments[step]]
            is_product = operation in _PRODUCTS or (operation == "div" and not below[1])
            degrees[step] = min(max(below) if operation in _SUMS else sum(below) * (1 if is_product else 2), 2)
    return degrees


def degrees_of_names(model: Model) -> dict[str, int]:
    """Return the names that depend on the parameter of interest, with 1 if they are linear in it and else 2."""
    graph = graph_of(model)
    degrees = _degrees(graph, model.poi)
    return {model.poi: 1} | {name: degrees[step] for name, step in graph.named.items() if degrees[step]}


def degree_of_yield(model: Model, sample: Sample, of_names: dict[str, int]) -> int:
    """Return 0 if a yield is free of the parameter of interest, 1 if it is linear in it, and else 2 or more."""
    scales = sum(of_names.get(name, 0) for name in sample.scales)
    if sample.shape:
        graph = graph_of(model)
        return scales + _degrees(graph, model.poi)[graph.shapes[sample.shape]]
    return scales if of_names.keys().isdisjoint(sample.names[len(sample.scales) :]) else 2


@lru_cache(maxsize=3)
def _turning(graph: Graph) -> list[str]:
    found, depends, sizes = 0, graph.depends, graph.sizes
    for operation, arguments, size in zip(graph.operations, graph.arguments, sizes, strict=True):
        if not arguments or (size > 1 and operation in _CUTS):
            continue
        first, last = arguments[0], arguments[-1]
        if operation == "pow":
            found |= depends[first]
        elif operation not in _MONOTONIC or (size > 1 and operation in _EDGES):
            found |= depends[first] | depends[last]
        # Among vectors only a square, as of x - mean, makes a peak. To sum or normalise them makes none.
        elif (
            operation in (("add", "sub", "mul", "div", "min", "max") if size == 1 else ("mul",))
            and sizes[first] == sizes[last]
        ):
            found |= depends[first] & depends[last]
    return graph.names(found)


def turning(model: Model) -> set[str]:
    """Return the parameters that move a peak, or in which a formula may rise and then fall."""
    graph = graph_of(model)
    peaks = [sample.peak for channel in model.channels for sample in channel.samples if sample.peak]
    of_peaks = (graph.parameters_in(name) for peak in peaks for name in (peak.position, peak.width))
    return set(_turning(graph)).union(*of_peaks)


@lru_cache(maxsize=3)
def denominators(graph: Graph) -> list[str]:
    """Return the parameters in scalar divisors. Those of a normalisation integral do not count."""
    below: set[int] = set()
    for step in range(len(graph.operations) - 1, -1, -1):
        if step in below and graph.sizes[step] == 1:
            below.update(graph.arguments[step])
        elif graph.operations[step] == "div":
            below.add(graph.arguments[step][1])
    return [name for name, step in graph.inputs.items() if step in below]
