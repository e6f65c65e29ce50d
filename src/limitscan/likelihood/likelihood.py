"""A model made ready to evaluate: -log L, its derivatives, expected yields and Asimov data."""

from copy import copy
from functools import cached_property

import numpy as np

from limitscan.likelihood import arrays
from limitscan.likelihood.kernels.evaluate import differentiate, evaluate
from limitscan.likelihood.kernels.views import pinned
from limitscan.likelihood.layout import lay_out
from limitscan.likelihood.sparsity import unpacked
from limitscan.model.spec import MU, Array, Mask, Model

_PROBES = np.geomspace(1e-24, 1e48, 145)  # values of mu


def as_rows(vectors: Array) -> Array:
    """Return a copy of one or many vectors as the matrix that a kernel expects."""
    return np.array(vectors, float, order="C", ndmin=2)


class Likelihood:
    """The likelihood of a model, as a function of a data vector and a parameter vector (see `arrays`).

    `signal` is the rows' change for each unit of mu. Where that is not constant, it is the slope of a straight line to
    where they have moved by one standard deviation. One instance serves one thread.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.layout, sparsity, slots, self.observed, degrees = lay_out(model)
        self.names: tuple[str, ...] = slots.names
        self.discrete = slots.choices()  # `nll` takes their values from the parameter vector, and adds their penalties
        self.parameters, self.rows = self.layout.parameters, self.layout.rows
        self.mu_index = self.parameters.n_global - 1
        self.n_rows = len(self.rows.weight)
        self._allocate(sparsity)
        templates = self.layout.templates
        offsets = templates.first_row.astype(np.intp) - templates.cell_start[:-1]
        self._cells = np.diff(templates.cell_start)
        self.row_of_cell = offsets.repeat(self._cells) + np.arange(len(templates.yields))
        self.is_linear = max(degrees) < 2  # whether nu = `background` + mu * `signal`
        self.signal, self.background = self._signal_and_background()
        # The mu that moves the data by about one standard deviation: the scale of every search in it.
        self.unit = self._unit()
        self.has_signal = self.unit < np.inf
        self.reference_mu = self.parameters.init.item(self.mu_index)  # of the signal in expected results
        self.parameters.step[self.mu_index] = self.unit if self.has_signal else 1.0

    def _allocate(self, sparsity: arrays.Sparsity) -> None:
        self.state, self.hessian = arrays.new_state(self.layout), arrays.new_hessian(self.layout, sparsity)
        self.pinned = pinned(self.layout), pinned(self.state), pinned(self.hessian)  # for the kernels

    def twin(self) -> "Likelihood":
        """Return a copy for another thread."""
        other = copy(self)
        other._allocate(self.hessian.sparsity)
        return other

    @cached_property
    def lowers_yields(self) -> bool:
        """Whether the signal may take events away anywhere."""
        return not self.is_linear or bool(self.signal.min() < 0)

    @property
    def least_mu(self) -> float:
        """The bound on a best fit that is reported, which tests do not have: the signal strength may be negative."""
        low = self.parameters.low.item(self.mu_index)
        return -np.inf if low == 0 and self.model.poi == MU and self.is_linear else low

    @cached_property
    def nuisances(self) -> arrays.Indices:
        """The slots of the floating nuisance parameters."""
        floating = self.parameters.low < self.parameters.high
        floating[self.mu_index] = False
        return np.flatnonzero(floating).astype(np.uint32)

    @property
    def has_nuisances(self) -> bool:
        return bool(len(self.nuisances) or self.discrete)

    @cached_property
    def has_kinks(self) -> bool:
        return bool(self.state.tape.kink_scale.any())

    def soften(self, softness: float) -> None:
        """Round off each `min`, `max` and `abs` over this share of its scale."""
        tape = self.state.tape
        tape.softness[0], tape.changed[:], tape.value[self.layout.tape.partial_start[0] :] = softness, 0.0, 0.0

    @cached_property
    def constrained(self) -> tuple[Mask, Mask]:
        """The constrained global parameters, and the steps of the tape that depend on no others."""
        tape, is_free = self.layout.tape, self.parameters.constraint[: self.mu_index + 1] == arrays.UNCONSTRAINED
        free_before = np.append(0, is_free[tape.parameter].cumsum())
        n_free = free_before[tape.parameter_first + tape.parameter_count] - free_before[tape.parameter_first]
        return np.pad(~is_free[:-1], (0, len(self.names) - self.mu_index)), (n_free == 0) & (tape.parameter_count > 0)

    @cached_property
    def is_idle(self) -> Mask:
        """By discrete parameter, its value and slot: itself, and the free parameters that only other values use."""
        most = max((len(choices.penalties) for choices in self.discrete), default=0)
        tables = np.zeros((len(self.discrete), most, len(self.names)), bool)
        for table, choices in zip(tables, self.discrete, strict=True):
            for row, slots in zip(table, choices.idle, strict=False):
                row[slots] = self.parameters.constraint[slots] == arrays.UNCONSTRAINED
            table[:, choices.slot] = True
        return tables

    def idle(self, x: Array) -> Mask:
        """Return which parameters a fit leaves alone with the discrete choices in one or many vectors."""
        values = x[..., [choices.slot for choices in self.discrete]].round().astype(np.intp)
        return np.logical_or.reduce(self.is_idle[np.arange(len(self.discrete)), values], axis=-2)

    def active_nuisances(self, x: Array) -> arrays.Indices:
        """Return the slots of the floating nuisance parameters that the discrete choices in `x` use."""
        return self.nuisances[~self.idle(x)[self.nuisances]] if self.discrete else self.nuisances

    def nominal(self, mu: float = 0.0) -> Array:
        """Return the parameters before any fit."""
        return self.with_mu(self.parameters.init, mu)

    def with_mu(self, x: Array, mu: float) -> Array:
        changed = x.copy()
        changed[self.mu_index] = mu
        return changed

    def nll(self, data: Array, x: Array) -> Array:
        """Return -log L, up to a constant that depends on the data, for one or many data and parameter vectors."""
        shape = np.broadcast_shapes(data.shape[:-1], x.shape[:-1])
        many = as_rows(np.broadcast_to(x, (*shape, x.shape[-1])))
        nll = np.empty(len(many))
        datasets = as_rows(data)
        evaluate(*self.pinned[:2], datasets, many, np.empty(x.shape[-1]), nll, np.empty((1, self.n_rows)))
        return nll.reshape(shape)

    def expected(self, x: Array) -> Array:
        """Return each row's expectation, for one or many parameter vectors."""
        many = as_rows(x)
        nll, expected = np.empty(len(many)), np.empty((len(many), self.n_rows))
        evaluate(*self.pinned[:2], self.observed[None], many, np.empty(x.shape[-1]), nll, expected)
        return expected if x.ndim == 2 else expected[0]

    def asimov(self, x: Array) -> Array:
        """Return the data that equal their expectation at `x`, the auxiliary measurements included."""
        expected, parameters = self.expected(x), self.parameters
        rows = np.where(self.rows.sigma > 0, expected, np.maximum(expected * self.rows.weight, 0))
        return np.concatenate([rows, np.where(parameters.constraint == arrays.POISSON, parameters.width * x, x)], -1)

    def differentiate(self, data: Array, x: Array) -> Array:
        """Return the gradient, and fill `hessian`."""
        gradient = np.empty(len(x))
        differentiate(*self.pinned, as_rows(data)[0], as_rows(x)[0], gradient)
        return gradient

    def derivatives(self, data: Array, x: Array) -> tuple[Array, Array]:
        """Return the gradient and the full Hessian. Only the floating parameters' entries have a meaning."""
        gradient, (n_global, n_dense) = self.differentiate(data, x), self.parameters[:2]
        full = np.zeros((len(x), len(x)))
        full[:n_global, :n_global], full[n_dense:, :n_global] = unpacked(self.hessian, self.rows)
        for local, first in enumerate(self.rows.local_start[self.rows.local_row].tolist()):
            own = self.hessian.per_bin[local, : local - first + 1]
            full[n_dense + local, n_dense + first : n_dense + local + 1] = own
        return gradient, np.tril(full) + np.tril(full, -1).T

    def is_physical(self, x: Array) -> bool:
        """Say whether no background is lower than minus its nominal yield, less one event."""
        self.expected(x)
        return bool((self.state.template >= self.layout.templates.floor).all())

    def sample_yields(self, x: Array) -> Array:
        """Return the yield of every cell, sample after sample, without additive per-bin shifts."""
        self.expected(x)
        return self.state.norm.repeat(self._cells) * self.state.template * self.state.gamma

    def _signal_and_background(self) -> tuple[Array, Array]:
        """Take differences cell by cell: those of the rows' totals would lose a signal of 1e-45 events."""
        row_of, counted, without = self.row_of_cell, self.rows.sigma == 0, self.sample_yields(self.nominal())
        background = np.bincount(row_of, without) * self.rows.weight

        def change(mu: float) -> Array:
            return np.bincount(row_of, self.sample_yields(self.nominal(mu)) - without) * self.rows.weight

        if self.is_linear:
            return change(1.0), background
        furthest, signal = 0.0, np.zeros(self.n_rows)
        for mu in _PROBES.tolist():  # mu = 1 says nothing: a branching fraction's mu (1 - mu) is 0 there
            moved = np.nan_to_num(change(mu), posinf=0, neginf=0)
            variance = np.where(counted, np.abs(background) + np.abs(moved) + 1e-300, self.rows.sigma**2)
            if (distance := float(np.sum(moved * moved / variance))) > furthest:
                furthest, signal = distance, moved / mu
            if furthest >= 1:
                break
        return signal, background

    def _unit(self) -> float:
        """Return roughly the mu at which sum (mu s)^2 / variance = 1."""
        size = np.abs(self.signal)
        total = float(size.sum())
        if total == 0:
            return np.inf
        share, counted = size / total, self.rows.sigma == 0
        variance = np.where(counted, np.abs(self.background) + share + 1e-300, self.rows.sigma**2)
        return float(np.sum(share * share / variance)) ** -0.5 / total
