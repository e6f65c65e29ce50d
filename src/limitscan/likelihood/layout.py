"""Turns a `Model` into the flat arrays that the kernels read."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from operator import add

import numpy as np
from msgspec.structs import replace

from limitscan.likelihood import arrays
from limitscan.likelihood.arrays import Layout, Norms, Rows, Templates, indices, starts
from limitscan.likelihood.slots import Slots, local_slot
from limitscan.model.dependence import degree_of_yield, degrees_of_names
from limitscan.model.rows import row_weights
from limitscan.model.spec import Array, Channel, Factors, Mask, Model, Sample

_LINKS = {"linear": arrays.LINEAR, "clipped": arrays.CLIPPED, "log": arrays.LOG}
_LONG = 32  # rows
_LNN_STEEPNESS = 2.0  # Combine's asymmetric lnN changes over between -1/2 and 1/2

# Maps a function's value - 1, slope and curvature at +1 and at -1 to the coefficients of x to x^6 that match them.
_POWERS = np.arange(1.0, 7.0)
_CODE4 = np.linalg.inv(
    [
        factor * side ** (_POWERS - order)
        for side in (1.0, -1.0)
        for order, factor in enumerate((_POWERS**0, _POWERS, _POWERS * (_POWERS - 1)))
    ]
)


def _joined(parts: Sequence[Array]) -> Array:
    return np.concatenate(parts, dtype=float) if parts else np.zeros(0)


class _Basis:
    """Numbers the basis functions: x, and x * h(steepness * x) for each steepness in use."""

    def __init__(self, slots: Slots) -> None:
        self._index, self.n_dense = slots.index, slots.n_dense
        self.steepness: dict[float, int] = {}

    def linear(self, names: Iterable[str]) -> list[int]:
        return list(map(self._index.__getitem__, names))

    def bent(self, linear: list[int], steepness: list[float]) -> list[int]:
        offsets = self.steepness
        for value in sorted(set(steepness) - offsets.keys()):
            offsets[value] = (1 + len(offsets)) * self.n_dense
        return list(map(add, linear, map(offsets.__getitem__, steepness)))


def _flat(factors: Sequence[Factors | None], basis: _Basis) -> tuple[list[int], list[int], Array, Array]:
    """Return each sample's number of factors, and all their slots and values."""
    given = [item for item in factors if item]
    slots = basis.linear(chain.from_iterable(item.names for item in given))
    counts = [len(item.names) if item else 0 for item in factors]
    return counts, slots, _joined([item.up for item in given]), _joined([item.down for item in given])


def code4_curves(up: Array, down: Array) -> Array:
    """Return each factor's coefficients of x to x^6 inside ±1, and then the slopes of its logarithm outside."""
    if not len(up):
        return np.zeros((8, 0))
    above, below = np.log(up), -np.log(down)
    edges = np.array([up - 1, up * above, up * above**2, down - 1, down * below, down * below**2])
    return np.concatenate([np.einsum("ij,jk->ik", _CODE4, edges), [above, below]])


def _norms(samples: Sequence[Sample], basis: _Basis) -> Norms:
    log_counts, log_slots, up, down = _flat([sample.log_factors for sample in samples], basis)
    log_basis, coefficients = np.array(log_slots, np.uint32), np.log(up / down) / 2
    bend = np.log(up * down) / 2
    if (np.abs(bend) > 1e-14).any():
        bent = basis.bent(log_slots, [_LNN_STEEPNESS] * len(log_slots))
        log_basis = np.array([log_slots, bent], np.uint32).T.ravel()
        coefficients = np.array([coefficients, bend]).T.ravel()
        log_counts = [2 * count for count in log_counts]
    counts, slots, up, down = _flat([sample.factors for sample in samples], basis)
    return Norms(
        scale_start=starts(len(sample.scales) for sample in samples),
        scale_slot=indices(basis.linear(chain.from_iterable(sample.scales for sample in samples))),
        log_start=starts(log_counts),
        log_basis=log_basis,
        log_coefficient=coefficients,
        factor_start=starts(counts),
        factor_slot=indices(slots),
        factor_curve=code4_curves(up, down),
    )


def _terms(sample: Sample, basis: _Basis) -> tuple[list[int], list[Array]]:
    """Return a template's basis functions, and blocks of their coefficients with the shape (terms, bins)."""
    if sample.peak:
        # The kernel writes the peak's slopes into these coefficients.
        return basis.linear((sample.peak.position, sample.peak.width)), [np.zeros((2, len(sample.yields)))]
    if not sample.morphs:
        return [], []
    linear = basis.linear(sample.morphs.names)
    if not np.count_nonzero(sample.morphs.bend):
        return linear, [sample.morphs.slope]
    return linear + basis.bent(linear, sample.morphs.steepness.tolist()), [sample.morphs.slope, sample.morphs.bend]


def _templates(
    samples: Sequence[Sample], first_rows: list[int], slots: Slots, basis: _Basis, is_background: Mask
) -> Templates:
    terms = [_terms(sample, basis) for sample in samples]
    offsets = starts(len(functions) * len(s.yields) for s, (functions, _) in zip(samples, terms, strict=True))
    coefficient = np.empty(offsets[-1])
    for start, end, (functions, blocks) in zip(offsets.tolist(), offsets[1:].tolist(), terms, strict=False):
        if functions:
            np.concatenate(blocks, out=coefficient[start:end].reshape(-1, len(functions)).T)
    peaks = {index: sample.peak for index, sample in enumerate(samples) if sample.peak}
    shape, constants = np.zeros(len(samples), np.uint32), np.zeros((len(samples), arrays.PEAK_CONSTANTS))
    for index, peak in peaks.items():
        shape[index] = arrays.PEAK_SHAPES.index(peak.shape)
        constants[index, : len(peak.constants)] = peak.constants
    term_basis = indices(chain.from_iterable(functions for functions, _ in terms))
    yields, lengths = _joined([sample.yields for sample in samples]), [len(sample.yields) for sample in samples]
    return Templates(
        steepness=np.array(list(basis.steepness), float),
        first_row=indices(first_rows),
        cell_start=starts(lengths),
        link=indices(arrays.PEAK if s.peak else arrays.SHAPE if s.shape else _LINKS[s.link] for s in samples),
        area=np.array([s.yields.sum() if s.normalised and not s.shape else 0.0 for s in samples], float),
        term_start=starts(len(functions) for functions, _ in terms),
        term_basis=term_basis,
        term_slot=term_basis % basis.n_dense,
        coefficient_start=offsets,
        coefficient=coefficient,
        yields=yields,
        floor=np.where(is_background.repeat(lengths), -1 - np.abs(yields), -np.inf),
        shape_step=indices(slots.graph.shapes[sample.shape] if sample.shape else 0 for sample in samples),
        peak_shape=shape,
        peak_constants=constants,
        peak_start=starts(len(sample.yields) if sample.peak else 0 for sample in samples),
        peak_low=_joined([peak.low for peak in peaks.values()]),
        peak_high=_joined([peak.high for peak in peaks.values()]),
    )


def _is_long(channel: Channel) -> bool:
    has_many_rows = channel.n_bins >= max(_LONG, 2 * len(channel.samples))
    return (
        has_many_rows
        and not channel.per_bin
        and not any(sample.morphs or sample.normalised for sample in channel.samples)
    )


def _rows(model: Model, cell_start: list[int], slots: Slots) -> Rows:
    """Return the rows, and append their per-bin parameters to `slots`."""
    row_start = list(accumulate((channel.n_bins for channel in model.channels), initial=0))
    sample_start = list(accumulate((len(channel.samples) for channel in model.channels), initial=0))
    local_rows, is_shift, member_counts = [], [], []
    member_samples: list[int] = []
    member_cells: list[int] = []
    member_errors: list[float] = []
    for channel, first_row, first_sample in zip(model.channels, row_start, sample_start, strict=False):
        sizes = [per_bin.size.tolist() for per_bin in channel.per_bin]
        for index, sizes_here in enumerate(zip(*sizes, strict=True)):
            for per_bin, size in zip(channel.per_bin, sizes_here, strict=True):
                if size == 0:
                    continue
                slots.slots.append(local_slot(per_bin, index, size))
                members = [first_sample + position for position in per_bin.samples]
                local_rows.append(first_row + index)
                is_shift.append(per_bin.kind == "shift")
                member_counts.append(len(members))
                member_samples += members
                member_cells += [cell_start[sample] + index for sample in members]
                member_errors += [0.0] * len(members) if per_bin.errors is None else per_bin.errors[:, index].tolist()
    local_row = indices(local_rows)
    return Rows(
        weight=_joined(list(map(row_weights, model.channels))),
        sigma=_joined([np.zeros(c.n_bins) if c.sigmas is None else c.sigmas for c in model.channels]),
        channel_row_start=indices(row_start),
        channel_sample_start=indices(sample_start),
        channel_is_long=indices(map(_is_long, model.channels)),
        local_start=local_row.searchsorted(np.arange(row_start[-1] + 1)).astype(np.uint32),
        local_row=local_row,
        local_is_shift=indices(is_shift),
        member_start=starts(member_counts),
        member_sample=indices(member_samples),
        member_cell=indices(member_cells),
        member_error=np.array(member_errors, float),
    )


def lay_out(model: Model) -> tuple[Layout, Slots, Array, list[int]]:
    """Return a model's arrays, its slots, its data vector (NaN where blinded) and the degrees of its terms in mu."""
    samples = [sample for channel in model.channels for sample in channel.samples]
    row_start = accumulate((channel.n_bins for channel in model.channels), initial=0)
    first_rows = [start for channel, start in zip(model.channels, row_start, strict=False) for _ in channel.samples]
    slots = Slots(model, set().union(*((replace(s, shape=None) if s.shape else s).names for s in samples)))
    basis = _Basis(slots)
    norms = _norms(samples, basis)
    with_poi = degrees_of_names(model)
    degrees = [degree_of_yield(model, sample, with_poi) for sample in samples]
    is_count = [channel.sigmas is None for channel in model.channels for _ in channel.samples]
    templates = _templates(samples, first_rows, slots, basis, np.greater(is_count, degrees))
    rows = _rows(model, templates.cell_start.tolist(), slots)
    degrees += [2 for name in model.penalties if name in with_poi]
    parameters, measured = slots.arrays()
    observed = [np.full(c.n_bins, np.nan) if c.observed is None else c.observed for c in model.channels]
    return Layout(parameters, slots.tape(), templates, norms, rows), slots, _joined([*observed, measured]), degrees
