"""The rows of a channel whose samples are pdfs: the bins of binned data, or quadrature nodes and then the events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from limitscan.config.caps import MAX_BINS
from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Node, Variable
from limitscan.inputs.roofit.pdfs.places import NOWHERE, Places
from limitscan.inputs.roofit.pdfs.quadrature import Accuracy, Panels, joined
from limitscan.inputs.roofit.pdfs.translator import Translator
from limitscan.inputs.roofit.pdfs.variables import tried
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.rows import quadrature
from limitscan.model.spec import Array, Channel, Sample

# Asimov data and toys sit on the nodes. The likelihood of the observed events does not depend on them.
_IN_ONE = Accuracy(order=3, panels=16, core=(1, 2, 3, 4, 5.5), growth=1.6, tolerance=1e-5, slack=30)
_IN_SEVERAL = Accuracy(order=2, panels=3, core=(1.7, 3.4), growth=2.5, tolerance=3e-3, slack=10)


class Events(Protocol):
    @property
    def columns(self) -> Mapping[str, Array]: ...

    @property
    def weights(self) -> Array: ...


def _on_grid(axes: Sequence[Array]) -> list[Array]:
    if np.prod([float(len(axis)) for axis in axes]) > MAX_BINS:
        raise InputError(f"its observables need more than the limit of {MAX_BINS:,} bins or nodes. Use fewer.")
    return [column.ravel() for column in np.meshgrid(*axes, indexing="ij")]


def _places(observables: Sequence[Variable], columns: Sequence[Array]) -> Places:
    return Places({x.name: ex.constant(column) for x, column in zip(observables, columns, strict=True)})


@dataclass(frozen=True, eq=False)
class Rows:
    """`cells` are bins or nodes, of the sizes `volumes`. `blank` is the channel without its name and samples.

    With `averages`, a bin gets a pdf's integral over it, and not its value at the centre.
    """

    observables: Sequence[Variable]
    cells: Places
    volumes: Array
    blank: Channel
    events: Places | None = None
    averages: bool = False

    def channel(self, name: str, samples: Sequence[Sample]) -> Channel:
        return replace(self.blank, name=name, samples=tuple(samples))

    def sample(self, name: str, translator: Translator, pdf: Node, rate: float, *, as_it_is: bool = False) -> Sample:
        """Return a pdf that is normalised to `rate` events or, `as_it_is`, a density of events times `rate`.

        The cells add up to the total whatever the parameters are, so a peak cannot lose events between them.
        """
        over, volumes = translator.everything, self.volumes
        if self.averages:
            values = translator.in_cells(pdf, self.observables[0].name, self.observables[0].edges) / volumes
        else:
            values = translator.value(pdf, self.cells, over)
        shape = values if as_it_is else values / ex.dot(values, volumes)
        if self.events is not None:
            area = translator.integral(pdf, NOWHERE, over) * translator.volume(over - translator.dependence(pdf))
            at_events = translator.value(pdf, self.events, over) / (1.0 if as_it_is else area)
            shape = ex.stack([_with_size(shape, len(volumes)), _with_size(at_events, self.events.size)])
        size = len(volumes) + (0 if self.events is None else self.events.size)
        self._check(pdf, np.broadcast_to(tried(shape, translator.parameters, start_only=True)[0], size))
        # In several observables, the channel's variable is the first, and a density is per unit of that.
        width = translator.volume(over - {self.observables[0].name})
        yields = rate * (volumes if self.blank.weights is None else np.full(size, width))
        if shape.value is not None:
            return Sample(name, yields * shape.value)
        return Sample(name, yields, shape=ex.program(shape))

    def _check(self, pdf: Node, values: Array) -> None:
        for row in np.flatnonzero(~np.isfinite(values)):
            places, row = (self.cells, row) if row < len(self.volumes) else (self.events, row - len(self.volumes))
            assert places is not None
            at = ", ".join(f"{name} = {x.value[row]:g}" for name, x in places.columns.items() if x.value is not None)
            raise InputError(
                f"{pdf} has no finite density at {at}, where its parameters start. Check them, and the range of the "
                "observable: the pdf may be undefined in a part of it, or 0 in all of it."
            )


def _with_size(values: Expr, size: int) -> Expr:
    return values if values.size == size else values + np.zeros(size)


def binned(observables: Sequence[Variable], counts: Array | None, *, averages: bool = False) -> Rows:
    """Return the bins of the observables, the last of which changes fastest."""
    if averages and len(observables) > 1:
        raise InputError("pdfs are integrated over bins in one observable only. Take them at the bins' centres.")
    edges = [x.edges for x in observables]
    centres = _on_grid([(own[:-1] + own[1:]) / 2 for own in edges])
    volumes = reduce(np.multiply, _on_grid([np.diff(own) for own in edges]))
    if counts is not None and not (len(counts) == len(volumes) and np.isfinite(counts).all()):
        raise InputError(f"it needs a finite number for each of {len(volumes)} bins. Fill it again.")
    blank = Channel("", counts, (), edges=edges[0] if len(edges) == 1 else None)
    return Rows(observables, _places(observables, centres), volumes, blank, averages=averages)


def _accuracy(observables: Sequence[Variable]) -> Accuracy:
    return _IN_ONE if len(observables) == 1 else _IN_SEVERAL


def panels_of(observables: Sequence[Variable], translator: Translator, pdf: Node) -> list[Panels]:
    """Return the panels that resolve a pdf along each observable. The translator keeps them."""
    accuracy = _accuracy(observables)
    return [translator.panels(pdf, x.name, accuracy, np.array(translator.range(x.name))) for x in observables]


def unbinned(observables: Sequence[Variable], data: Events | None, pdfs: Sequence[tuple[Translator, Node]]) -> Rows:
    """Return nodes that resolve all the pdfs, and the events that lie in the observables' ranges. None are blind.

    A channel has one variable. In several observables it is the first, with each of its nodes' stretches shared out
    among the nodes of the others.
    """
    order, rules = _accuracy(observables).order, []
    for along_one in zip(*(panels_of(observables, translator, pdf) for translator, pdf in pdfs), strict=True):
        edges = joined(along_one)
        rules.append([part.T.ravel() for part in quadrature(edges[:-1], edges[1:], order)])
    nodes = _on_grid([positions for positions, _ in rules])
    volumes = reduce(np.multiply, _on_grid([sizes for _, sizes in rules]))
    events, counts = _events(observables, data)
    first = observables[0]
    stretches = volumes / np.prod([x.high - x.low for x in observables[1:]])
    positions = np.concatenate([nodes[0], events[0]])
    if len(observables) > 1:
        centres = first.low + np.cumsum(stretches) - stretches / 2
        nearest = [
            (x.low + np.cumsum(sizes)[:-1]).searchsorted(column)
            for x, (_, sizes), column in zip(observables, rules, events, strict=True)
        ]
        positions = np.concatenate([centres, centres[np.ravel_multi_index(nearest, [len(s) for _, s in rules])]])
    blank = Channel(
        "",
        None if data is None else np.concatenate([0 * volumes, counts]),
        (),
        weights=np.concatenate([stretches, 0 * counts]),
        edges=np.array([first.low, first.high]),
        positions=positions,
    )
    at_events = _places(observables, list(events)) if len(counts) else None
    return Rows(observables, _places(observables, nodes), volumes, blank, at_events)


def _events(observables: Sequence[Variable], data: Events | None) -> tuple[Array, Array]:
    """Return the distinct events, with a row for each observable, and the sum of the weights of each."""
    if data is None or not len(data.weights):
        return np.zeros((len(observables), 0)), np.zeros(0)
    table, weights = np.array([data.columns[x.name] for x in observables]), data.weights
    if not (np.isfinite(table).all() and np.isfinite(weights).all() and weights.min() >= 0):
        raise InputError("its data have a negative weight, or a value that is no number. Remove those events.")
    is_inside = [(x.low <= column) & (column <= x.high) for x, column in zip(observables, table, strict=True)]
    kept = np.all(is_inside, axis=0) & (weights > 0)
    events, source = np.unique(table[:, kept], axis=1, return_inverse=True)
    return events, np.bincount(source.ravel(), weights[kept], events.shape[1]).astype(float)
