"""Orders the parameters for elimination, and finds the tiles of the Hessian and of its Cholesky factor that are not 0.

In a large combination most parameters act on few rows. Each is eliminated once the last block of rows that it acts on
has passed, so those of one channel come together, and shared ones last (the frontal method: Irons, Int. J. Numer.
Methods Eng. 2, 5). The cost is then linear in the number of channels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limitscan.likelihood.arrays import LANES, SHAPE, Hessian, Indices, Layout, Rows, Sparsity, Tape, padded
from limitscan.model.spec import Array, Channel, Integers, Mask, Model

_BLOCK = 16  # rows, in a channel that is cut into several blocks


class Uses(NamedTuple):
    """Slots that samples depend on, sample after sample, and how many each has."""

    counts: Sequence[int] | Integers
    slots: Indices


def _offsets(counts: Integers | Indices) -> Indices:
    offsets = np.zeros(len(counts) + 1, np.uint32)
    counts.cumsum(out=offsets[1:])
    return offsets


def _ranges(first: Indices, counts: Integers) -> Integers:
    """Return `counts[k]` numbers from each `first[k]` on."""
    ends = counts.cumsum()
    return (first + counts - ends).repeat(counts) + np.arange(counts.sum())


def _parameters_of(tape: Tape, steps: Indices) -> Uses:
    counts = tape.parameter_count[steps].astype(np.intp)
    return Uses(counts, tape.parameter[_ranges(tape.parameter_first[steps], counts)])


def _reach(channel: Channel) -> list[Mask] | None:
    """Return for each morphed sample the blocks that each of its morphs moves, if some are narrow."""
    if channel.n_bins <= 4 * _BLOCK or any(sample.normalised and sample.morphs for sample in channel.samples):
        return None
    edges, morphs = np.arange(0, channel.n_bins, _BLOCK), [s.morphs for s in channel.samples if s.morphs]
    reach = [np.logical_or.reduceat((one.slope != 0) | (one.bend != 0), edges, axis=1) for one in morphs]
    return reach if 2 * sum(map(np.count_nonzero, reach)) < sum(one.size for one in reach) else None


def _incidence(model: Model, layout: Layout, uses: list[Uses], morphs: Uses) -> tuple[Integers, Integers, Integers]:
    """Return each block's channel, and pairs of a block and a slot that it depends on."""
    tape, templates, first_sample = layout.tape, layout.templates, layout.rows.channel_sample_start
    channels = np.arange(len(model.channels))
    channel_of = channels.repeat(first_sample[1:] - first_sample[:-1])
    owners, slots = [channel_of.repeat(use.counts) for use in (morphs, *uses)], [use.slots for use in (morphs, *uses)]
    if len(tape.operation):
        counts, of_shapes = _parameters_of(tape, templates.shape_step[templates.link == SHAPE])
        owners.append(channel_of[templates.link == SHAPE].repeat(counts))
        slots.append(of_shapes)
    owner, slot = np.concatenate(owners), np.concatenate(slots, dtype=np.intp)
    narrow = {index: reach for index, channel in enumerate(model.channels) if (reach := _reach(channel))}
    if not narrow:
        return channels, owner, slot
    n_blocks, is_whole = np.ones(len(channels), np.intp), np.ones(len(slot), bool)
    n_blocks[list(narrow)] = [reach[0].shape[1] for reach in narrow.values()]
    first_block, first_term, owners, slots = _offsets(n_blocks), _offsets(np.array(morphs.counts)), [], []
    for index, reach in narrow.items():
        terms = first_term[first_sample[index] : first_sample[index + 1] + 1]
        is_whole[terms[0] : terms[-1]] = False
        for first, (morph, block) in zip(terms[:-1][terms[1:] > terms[:-1]], map(np.nonzero, reach), strict=True):
            owners.append(first_block[index] + block)
            slots.append(morphs.slots[first + morph])
    owner, slot = owner[is_whole], slot[is_whole]
    owners.append(_ranges(first_block[owner], n_blocks[owner]))
    return channels.repeat(n_blocks), np.concatenate(owners), np.concatenate([*slots, slot.repeat(n_blocks[owner])])


def _floating(layout: Layout, n_blocks: int, block: Integers, slot: Integers) -> tuple[Integers, Integers]:
    """Put formulas' parameters in their place, drop fixed ones, and add a block without rows for each penalty."""
    tape, (n_global, n_dense) = layout.tape, layout.parameters[:2]
    if len(tape.operation):
        is_result = slot >= (first := n_dense - len(tape.result_step))
        counts, own = _parameters_of(tape, np.append(tape.result_step[slot[is_result] - first], tape.term_step))
        owners = np.append(block[is_result], n_blocks + np.arange(len(tape.term_step)))
        block, slot = np.append(block, owners.repeat(counts)), np.append(slot, own)
    is_floating = slot < n_global
    return block[is_floating], slot[is_floating]


def _filled(touched: Mask) -> Mask:
    """Return the factor's tiles, column by column. Eliminating a chunk joins all that it meets (George and Liu)."""
    columns = np.eye(touched.shape[1], dtype=bool)
    np.logical_or.at(columns, touched.argmax(axis=1), touched)
    for chunk in range(len(columns) - 2):
        below = columns[chunk, chunk + 1 :]
        next_one = below.argmax()
        columns[chunk + 1 + next_one, chunk + 1 + next_one :] |= below[next_one:]
    return columns


def find_sparsity(model: Model, layout: Layout, uses: list[Uses], morphs: Uses) -> Sparsity:
    """`uses` act on all of a sample's rows, and `morphs` may not."""
    rows, n = layout.rows, layout.parameters.n_global
    channel, block, slot = _incidence(model, layout, uses, morphs)
    n_blocks = len(channel)
    block, slot = _floating(layout, n_blocks, block, slot)
    first, last, row_block = np.full(n, n_blocks), np.zeros(n, np.intp), np.minimum(block, n_blocks - 1)
    np.minimum.at(first, slot, row_block)
    np.maximum.at(last, slot, row_block)
    last[-1] = n_blocks  # mu
    order = np.lexsort((-first, last))
    position = order.argsort()
    touched = np.zeros((n_blocks + len(layout.tape.term_step), padded(n) // LANES), bool)
    touched[block, position[slot] // LANES] = True
    widths, has_tile = touched[:n_blocks].sum(axis=1), _filled(touched).T
    row_start = rows.channel_row_start.copy()
    if n_blocks >= len(row_start):
        within = np.arange(n_blocks) - channel.searchsorted(channel)
        row_start = np.append(row_start[channel] + _BLOCK * within, row_start[-1]).astype(np.uint32)
    first_local, (tile_row, tile_column) = rows.local_start[row_start], has_tile.nonzero()
    tile_at = np.zeros(has_tile.shape, np.uint32)
    tile_at[tile_row, tile_column] = np.arange(len(tile_row))
    return Sparsity(
        position=position.astype(np.uint32),
        slot=order.astype(np.uint32),
        block_channel=channel.astype(np.uint32),
        row_start=row_start,
        chunk_start=_offsets(widths),
        chunk=touched[:n_blocks].nonzero()[1].astype(np.uint32),
        coupling_start=_offsets((LANES * widths).repeat(first_local[1:] - first_local[:-1])),
        tile_start=_offsets(has_tile.sum(axis=1)),
        tile_column=tile_column.astype(np.uint32),
        tile_at=tile_at,
    )


def unpacked(hessian: Hessian, rows: Rows) -> tuple[Array, Array]:
    """Return the second derivatives by two floating global parameters, and by a local and one of those."""
    sparsity, n_chunks = hessian.sparsity, len(hessian.sparsity.tile_at)
    lower = np.zeros((n_chunks, LANES, n_chunks, LANES))
    tile_row = np.arange(n_chunks).repeat(np.diff(sparsity.tile_start))
    lower[tile_row, :, sparsity.tile_column] = hessian.tiles.reshape(-1, LANES, LANES).transpose(0, 2, 1)
    square = np.tril(lower.reshape(n_chunks * LANES, -1))
    coupling = np.zeros((len(rows.local_row), n_chunks, LANES))
    block = sparsity.row_start.searchsorted(rows.local_row, "right") - 1
    widths = np.diff(sparsity.chunk_start).astype(np.intp)[block]
    chunks = sparsity.chunk[_ranges(sparsity.chunk_start[block], widths)]
    coupling[np.arange(len(block)).repeat(widths), chunks] = hessian.coupling.reshape(-1, LANES)
    position = sparsity.position
    whole = (square + np.tril(square, -1).T)[np.ix_(position, position)]
    return whole, coupling.reshape(len(block), n_chunks * LANES)[:, position]
