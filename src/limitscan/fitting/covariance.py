"""The covariance of the parameters, in a form whose cost is linear in the number of per-bin parameters."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from limitscan.likelihood.likelihood import Likelihood
from limitscan.likelihood.sparsity import unpacked
from limitscan.model.spec import Array, Integers, Mask

_FLAT = 1e-11  # of the diagonal: a curvature this small is rounding, and the data leave that direction open
_NUDGE = 1e-6  # typical steps, for the slopes of the yields
_TAKES_PART = 1e-5  # typical steps along a flat direction


class Directions(NamedTuple):
    """Independent changes of the parameter vector, as columns."""

    wide: Array  # move global parameters, and the per-bin ones that follow them
    narrow: sparse.csr_array  # move the per-bin parameters of one bin

    def squared_lengths(self) -> Array:
        """Return the sum of squares of the changes, for each parameter."""
        return np.einsum("ij,ij->i", self.wide, self.wide) + self.narrow.power(2).sum(axis=1)


class Covariance:
    """The sum of d d^T over the directions d of `spread`, about `x`. Along those of `flat` the variance is infinite."""

    def __init__(self, likelihood: Likelihood, x: Array, spread: Directions, flat: Directions) -> None:
        self._likelihood, self._x, self._spread, self._flat = likelihood, x, spread, flat

    @classmethod
    def diagonal(cls, likelihood: Likelihood, x: Array, widths: Array) -> "Covariance":
        """Return the covariance of independent parameters."""
        columns, n_dense = sparse.diags_array(widths, format="csc"), likelihood.parameters.n_dense
        spread = Directions(columns[:, np.flatnonzero(widths[:n_dense])].toarray(), columns[:, n_dense:].tocsr())
        return cls(likelihood, x, spread, Directions(np.zeros((len(x), 0)), sparse.csr_array((len(x), 0))))

    @classmethod
    def of_fit(cls, likelihood: Likelihood, data: Array, x: Array, varied: Mask) -> "Covariance":
        """Return the inverse of the Hessian of the `varied` parameters.

        With A, B and D its global, mixed and per-bin blocks, the global parameters have the covariance
        (A - B^T D^-1 B)^-1. The per-bin ones follow them by -D^-1 B, and scatter about that with D^-1.
        """
        likelihood.differentiate(data, x)
        parameters, (of_globals, coupling) = likelihood.parameters, unpacked(likelihood.hessian, likelihood.rows)
        slots = np.flatnonzero(varied[: parameters.n_global])
        narrow, narrow_flat = _per_bin_directions(likelihood, varied)
        mixed = narrow[parameters.n_dense :].T @ coupling[:, slots]
        of_varied = of_globals[np.ix_(slots, slots)]
        root, is_flat = _inverse_root(of_varied - mixed.T @ mixed, of_varied.diagonal())
        wide = -(narrow @ (mixed @ root))
        wide[slots] = root
        flat = wide[:, is_flat] / np.abs(wide[:, is_flat] / parameters.step[:, None]).max(axis=0)
        return cls(likelihood, x, Directions(wide[:, ~is_flat], narrow), Directions(flat, narrow_flat))

    @property
    def n_flat(self) -> int:
        """The number of combinations of parameters that nothing measures."""
        return int(self._flat.wide.shape[1] + self._flat.narrow.shape[1])

    @cached_property
    def errors(self) -> Array:
        """Each parameter's standard deviation: 0 if it was held, and infinite if nothing measures it."""
        is_open = self._flat.squared_lengths() > (_TAKES_PART * self._likelihood.parameters.step) ** 2
        return np.where(is_open, np.inf, np.sqrt(self._spread.squared_lengths()))

    def columns(self, slots: Integers) -> Array:
        """Return the covariance of every parameter with those in `slots`."""
        wide, narrow = self._spread
        return wide @ wide[slots].T + (narrow @ narrow[slots].T).toarray()

    def yield_errors(self, summing: sparse.csr_array) -> Array:
        """Return the standard deviations of sums of the rows' expectations, by linear propagation."""
        spread, is_open = self.yield_changes(summing)
        return np.where(is_open, np.inf, np.sqrt(spread.squared_lengths()))

    def yield_changes(self, summing: sparse.csr_array) -> tuple[Directions, Mask]:
        """Return how sums of yields change along each direction of the spread, and which of them nothing measures.

        The columns of `summing` are the rows' expectations and then, if there are more, each sample's cells.
        """
        least = _TAKES_PART * (summing @ self._yields(self._x)[: summing.shape[1]])
        return self._changes(self._spread, summing), self._changes(self._flat, summing).squared_lengths() > least**2

    def _yields(self, x: Array) -> Array:
        cells = self._likelihood.sample_yields(x)
        return np.concatenate([self._likelihood.state.expected, cells])

    @cached_property
    def _per_bin_slopes(self) -> sparse.csr_array:
        """The derivatives of `_yields` by the per-bin parameters. A factor scales its cells, and a shift none."""
        likelihood, x = self._likelihood, self._x
        rows, yields, slots = likelihood.rows, self._yields(x), np.arange(likelihood.parameters.n_dense, len(x))
        likelihood.differentiate(likelihood.observed, x)
        local = np.arange(len(slots)).repeat(np.diff(rows.member_start))
        scales = rows.local_is_shift[local] == 0
        cells, factors = likelihood.n_rows + rows.member_cell[scales].astype(np.intp), slots[local[scales]]
        places = (np.append(rows.local_row, cells), np.append(slots, factors))
        slopes = np.append(likelihood.state.local_effect, yields[cells] / x[factors])
        return sparse.csr_array((slopes, places), shape=(len(yields), len(x)))

    def _changes(self, directions: Directions, summing: sparse.csr_array) -> Directions:
        x, step, used = self._x, self._likelihood.parameters.step, summing.shape[1]
        wide, centre = np.empty((summing.shape[0], directions.wide.shape[1])), self._yields(x)
        for column, direction in enumerate(directions.wide.T):
            size = _NUDGE / np.abs(direction / step).max()
            wide[:, column] = summing @ (self._yields(x + size * direction) - centre)[:used] / size
        return Directions(wide, summing @ self._per_bin_slopes[:used] @ directions.narrow)


def _inverse_root(matrix: Array, diagonal: Array) -> tuple[Array, Mask]:
    """Return columns r with sum r r^T = the inverse of each matrix, and which of them are flat directions instead."""
    scale = np.where(diagonal > 0, diagonal, 1.0) ** -0.5
    curvatures, vectors = np.linalg.eigh(matrix * scale[..., :, None] * scale[..., None, :])
    is_flat = curvatures < _FLAT
    return vectors * scale[..., :, None] / np.sqrt(np.where(is_flat, 1.0, curvatures))[..., None, :], is_flat


def _per_bin_directions(likelihood: Likelihood, varied: Mask) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the root of the inverse of each bin's own block of the Hessian, and its flat directions."""
    rows, n_dense = likelihood.rows, likelihood.parameters.n_dense
    locals_ = np.flatnonzero(varied[n_dense:])
    position = locals_ - rows.local_start[rows.local_row[locals_]]
    _, first, sizes = np.unique(rows.local_row[locals_], return_index=True, return_counts=True)
    roots, is_flat = sparse.csr_array((len(varied), len(locals_))), np.zeros(len(locals_), bool)
    for size in np.unique(sizes).tolist():
        members = first[sizes == size, None] + np.arange(size)
        down, across = np.broadcast_arrays(members[:, :, None], members[:, None, :])
        blocks = likelihood.hessian.per_bin[locals_[np.maximum(down, across)], position[np.minimum(down, across)]]
        root, is_flat[members] = _inverse_root(blocks, blocks.diagonal(axis1=1, axis2=2))
        roots += sparse.csr_array((root.ravel(), (n_dense + locals_[down.ravel()], across.ravel())), shape=roots.shape)
    return roots[:, np.flatnonzero(~is_flat)], roots[:, np.flatnonzero(is_flat)]
