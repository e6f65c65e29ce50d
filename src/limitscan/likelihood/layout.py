"""Turns a `Model` into the flat arrays that the kernels read."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from operator import add

import numpy as np
from msgspec.structs import replace

from limitscan.likelihood import arrays
from limitscan.likelihood.arrays import Indices, Layout, Norms, Rows, Sparsity, Templates, Terms, indices, starts
from limitscan.likelihood.kernels.evaluate import pack_terms
from limitscan.likelihood.slots import Slots, local_slot
from limitscan.likelihood.sparsity import Uses, find_sparsity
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
    return np.concatenate(parts, axis=None, dtype=float) if parts else np.zeros(0)


class _Basis:
    """Numbers the basis functions: x, and x * h(steepness * x) for each steepness in use. Notes who uses which slot."""

    def __init__(self, slots: Slots) -> None:
        self._index, self.n_dense = slots.index, slots.n_dense
        self.steepness: dict[float, int] = {}
        self.uses: list[Uses] = []

    def linear(self, names: Iterable[str]) -> list[int]:
        return list(map(self._index.__getitem__, names))

    def bent(self, linear: list[int], steepness: list[float]) -> list[int]:
        offsets = self.steepness
        for value in sorted(set(steepness) - offsets.keys()):
            offsets[value] = (1 + len(offsets)) * self.n_dense
        return list(map(add, linear, map(offsets.__getitem__, steepness)))

    def terms(self, item_start: Indices, counts: list[int], functions: Indices, coefficients: Array) -> Terms:
        """Pack each sample's functions into strips. A row of `coefficients` runs by sample, function and item."""
        n_strips, term_start = arrays.padded(item_start.item(-1)) // arrays.LANES, starts(counts)
        # A sample's term lies in one strip for each of its whole lanes of items, and at worst in two more.
        most = min(coefficients.shape[1], coefficients.shape[1] // arrays.LANES + 2 * len(functions))
        start, basis = np.zeros(n_strips + 1, np.uint32), np.empty(most, np.uint32)
        (packed,) = arrays.aligned(most * len(coefficients) * arrays.LANES)
        if most:
            scratch = np.zeros((2, self.n_dense * (1 + len(self.steepness))), np.uint32)
            pack_terms(item_start, term_start, functions, coefficients, scratch, start, basis, packed)
        basis = basis[: start[-1]]
        return Terms(start, basis, basis % self.n_dense, packed[: len(basis) * len(coefficients) * arrays.LANES])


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
    each = np.arange(len(samples) + 1, dtype=np.uint32)
    log_counts, log_slots, up, down = _flat([sample.log_factors for sample in samples], basis)
    log_basis, coefficients = indices(log_slots), np.log(up / down) / 2
    basis.uses.append(Uses(log_counts, log_basis))
    bend = np.log(up * down) / 2
    if (np.abs(bend) > 1e-14).any():
        bent = basis.bent(log_slots, [_LNN_STEEPNESS] * len(log_slots))
        log_basis = np.array([log_slots, bent], np.uint32).T.ravel()
        coefficients = np.array([coefficients, bend]).T.ravel()
        log_counts = [2 * count for count in log_counts]
    counts, slots, up, down = _flat([sample.factors for sample in samples], basis)
    scale_counts, factor_slot = [len(sample.scales) for sample in samples], indices(slots)
    scale_slot = indices(basis.linear(chain.from_iterable(sample.scales for sample in samples)))
    basis.uses += [Uses(counts, factor_slot), Uses(scale_counts, scale_slot)]
    return Norms(
        scale_start=starts(scale_counts),
        scale_slot=scale_slot,
        logs=basis.terms(each, log_counts, log_basis, coefficients[None]),
        factors=basis.terms(each, counts, factor_slot, code4_curves(up, down)),
    )


def _morphs(samples: Sequence[Sample], cell_start: Indices, basis: _Basis) -> tuple[Terms, Uses]:
    counts, functions, coefficients = [0] * len(samples), [], []
    for index, sample in enumerate(samples):
        if morphs := sample.morphs:
            own = basis.linear(morphs.names)
            coefficients.append(morphs.slope)
            if morphs.bend.any():
                own += basis.bent(own, morphs.steepness.tolist())
                coefficients.append(morphs.bend)
            counts[index] = len(own)
            functions += own
    numbers = indices(functions)
    return basis.terms(cell_start, counts, numbers, _joined(coefficients)[None]), Uses(counts, numbers % basis.n_dense)


def _templates(
    samples: Sequence[Sample], first_rows: list[int], slots: Slots, basis: _Basis, is_background: Mask
) -> tuple[Templates, Uses]:
    peaks = {index: sample.peak for index, sample in enumerate(samples) if sample.peak}
    shape, constants = np.zeros(len(samples), np.uint32), np.zeros((len(samples), arrays.PEAK_CONSTANTS))
    peak_slot = np.zeros((len(samples), 2), np.uint32)
    for index, peak in peaks.items():
        shape[index] = arrays.PEAK_SHAPES.index(peak.shape)
        peak_slot[index] = basis.linear((peak.position, peak.width))
        constants[index, : len(peak.constants)] = peak.constants
    if peaks:
        basis.uses.append(Uses([2 if sample.peak else 0 for sample in samples], peak_slot[list(peaks)].ravel()))
    yields, lengths = _joined([sample.yields for sample in samples]), [len(sample.yields) for sample in samples]
    cell_start = starts(lengths)
    morphs, morph_uses = _morphs(samples, cell_start, basis)
    return Templates(
        steepness=np.array(list(basis.steepness), float),
        first_row=indices(first_rows),
        cell_start=cell_start,
        link=indices(arrays.PEAK if s.peak else arrays.SHAPE if s.shape else _LINKS[s.link] for s in samples),
        is_morphed=indices(map(bool, morph_uses.counts)),
        area=np.array([s.yields.sum() if s.normalised and not s.shape else 0.0 for s in samples], float),
        morphs=morphs,
        yields=yields,
        floor=np.where(is_background.repeat(lengths), -1 - np.abs(yields), -np.inf),
        shape_step=indices(slots.graph.shapes[sample.shape] if sample.shape else 0 for sample in samples),
        peak_shape=shape,
        peak_slot=peak_slot,
        peak_constants=constants,
        peak_start=starts(len(sample.yields) if sample.peak else 0 for sample in samples),
        peak_low=_joined([peak.low for peak in peaks.values()]),
        peak_high=_joined([peak.high for peak in peaks.values()]),
    ), morph_uses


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


def lay_out(model: Model) -> tuple[Layout, Sparsity, Slots, Array, list[int]]:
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
    templates, morph_uses = _templates(samples, first_rows, slots, basis, np.greater(is_count, degrees))
    rows = _rows(model, templates.cell_start.tolist(), slots)
    degrees += [2 for name in model.penalties if name in with_poi]
    parameters, measured = slots.arrays()
    observed = [np.full(c.n_bins, np.nan) if c.observed is None else c.observed for c in model.channels]
    layout = Layout(parameters, slots.tape(), templates, norms, rows)
    sparsity = find_sparsity(model, layout, basis.uses, morph_uses)
    return layout, sparsity, slots, _joined([*observed, measured]), degrees
