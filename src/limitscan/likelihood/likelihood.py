"""A model made ready to evaluate: -log L, its derivatives, expected yields and Asimov data."""

from functools import cached_property

import numpy as np

from limitscan.likelihood import arrays
from limitscan.likelihood.kernels.evaluate import differentiate, evaluate
from limitscan.likelihood.layout import lay_out
from limitscan.model.formula import names_in
from limitscan.model.spec import MU, Array, Model

_PROBES = np.geomspace(1e-12, 1e48, 121)  # strengths


def as_rows(vectors: Array) -> Array:
    """Return a copy of one or many vectors as the matrix that a kernel expects."""
    return np.array(vectors, float, order="C", ndmin=2)


class Likelihood:
    """The likelihood of a model, as a function of a data vector and a parameter vector (see `arrays`).

    The fitted *strength*, at `mu_index`, is mu itself unless the model has a term in sqrt(mu): mu = strength**mu_power.
    Test statistics are the same in either. One instance serves one thread.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.layout, self.names, self.observed, self.mu_power = lay_out(model)
        self.parameters, self.rows = self.layout.parameters, self.layout.rows
        self.mu_index = self.parameters.n_global - 1
        self.n_rows = len(self.rows.weight)
        self.state, self.hessian = arrays.new_state(self.layout), arrays.new_hessian(self.layout)
        # Curved yields depend on mu in some other way than through one factor on each signal, or a term in sqrt(mu).
        self.is_curved = self.mu_power == 1 and (
            any(MU in names_in(formula) for formula in model.formulas.values())
            or any(sample.scales.count(MU) > 1 for channel in model.channels for sample in channel.samples)
        )
        parts = self._secant_yields() if self.is_curved else self._nominal_yields()
        self.signal, self.interference, self.background = parts
        # The strength that moves the data by about one standard deviation: the scale of every search in it.
        self.unit = self._unit(self.signal) ** (1 / self.mu_power)
        if self.mu_power == 2:
            self.unit = min(self.unit, self._unit(self.interference))
        self.parameters.step[self.mu_index] = self.unit if self.has_signal else 1.0

    @property
    def has_signal(self) -> bool:
        return self.unit < np.inf

    @property
    def is_linear(self) -> bool:
        """Whether nu = `background` + mu * `signal`."""
        return self.mu_power == 1 and not self.is_curved

    @cached_property
    def lowers_yields(self) -> bool:
        """Whether the signal takes events away anywhere."""
        return bool(min(self.signal.min(), self.interference.min()) < 0)

    @cached_property
    def nuisances(self) -> arrays.Indices:
        """The slots of the floating nuisance parameters."""
        floating = self.parameters.low < self.parameters.high
        floating[self.mu_index] = False
        return np.flatnonzero(floating).astype(np.uint32)

    def nominal(self, strength: float = 0.0) -> Array:
        """Return the parameters before any fit."""
        x = self.parameters.init.copy()
        x[self.mu_index] = strength
        return x

    def nll(self, data: Array, x: Array) -> Array:
        """Return -log L, up to a constant that depends on the data, for one or many data and parameter vectors."""
        shape = np.broadcast_shapes(data.shape[:-1], x.shape[:-1])
        many = as_rows(np.broadcast_to(x, (*shape, x.shape[-1])))
        nll = np.empty(len(many))
        datasets = as_rows(data)
        evaluate(self.layout, self.state, datasets, many, np.empty(x.shape[-1]), nll, np.empty((1, self.n_rows)))
        return nll.reshape(shape)

    def expected(self, x: Array) -> Array:
        """Return each row's expectation, for one or many parameter vectors."""
        many = as_rows(x)
        nll, expected = np.empty(len(many)), np.empty((len(many), self.n_rows))
        evaluate(self.layout, self.state, self.observed[None], many, np.empty(x.shape[-1]), nll, expected)
        return expected if x.ndim == 2 else expected[0]

    def asimov(self, x: Array) -> Array:
        """Return the data that equal their expectation at `x`, the auxiliary measurements included."""
        expected, parameters = self.expected(x), self.parameters
        rows = np.where(self.rows.sigma > 0, expected, np.maximum(expected * self.rows.weight, 0))
        return np.concatenate([rows, np.where(parameters.constraint == arrays.POISSON, parameters.width * x, x)], -1)

    def derivatives(self, data: Array, x: Array) -> tuple[Array, Array]:
        """Return the gradient and the full Hessian. Only the floating parameters' entries have a meaning."""
        gradient, n_dense = np.empty(len(x)), self.parameters.n_dense
        differentiate(self.layout, self.state, as_rows(data)[0], as_rows(x)[0], gradient, self.hessian)
        lower = np.zeros((len(x), len(x)))
        lower[:n_dense, :n_dense] = self.hessian.dense[:, :n_dense]
        lower[n_dense:, :n_dense] = self.hessian.coupling[:, :n_dense]
        for local, first in enumerate(self.rows.local_start[self.rows.local_row].tolist()):
            lower[n_dense + local, n_dense + first : n_dense + local + 1] = self.hessian.blocks[
                local, : local - first + 1
            ]
        return gradient, np.tril(lower) + np.tril(lower, -1).T

    def sample_yields(self, x: Array) -> Array:
        """Return the yield of every cell, sample after sample, without additive per-bin shifts."""
        self.expected(x)
        return (
            np.repeat(self.state.norm, np.diff(self.layout.templates.cell_start))
            * self.state.template
            * self.state.gamma
        )

    def scan_grid(self) -> Array:
        """Return strengths that resolve a likelihood with interference, up to where the term in mu has taken over."""
        top = 30 * self.unit
        if self.signal.any():
            cancelling = np.abs(self.interference).sum() / np.abs(self.signal).sum()
            top = 3 * cancelling + 10 * self._unit(self.signal) ** (1 / self.mu_power)
        return np.geomspace(self.unit / 10, top, int(12 * np.log(10 * top / self.unit)) + 2)

    def _nominal_yields(self) -> Array:
        """Return the rows' terms in mu, in sqrt(mu) and in neither. Differences would lose a signal of 1e-45 events."""
        cells, parts = self.sample_yields(self.nominal(1.0)), np.zeros((3, self.n_rows))
        samples = [sample for channel in self.model.channels for sample in channel.samples]
        templates = self.layout.templates
        lengths = np.diff(templates.cell_start)
        kinds = np.array([2 if not sample.is_signal else 0 if MU in sample.scales else 1 for sample in samples])
        offsets = kinds * self.n_rows + templates.first_row - templates.cell_start[:-1]
        np.add.at(parts.ravel(), np.repeat(offsets, lengths) + np.arange(len(cells)), cells)
        return parts * np.where(self.rows.sigma > 0, 1.0, self.rows.weight)

    def _secant_yields(self) -> Array:
        """Return the same terms for yields that are curved in mu: a straight line to where they have moved by 1 sigma.

        Their values at mu = 1 say nothing: a branching fraction's mu (1 - mu) is 0 there.
        """
        counted = self.rows.sigma == 0
        weight = np.where(counted, self.rows.weight, 1.0)
        background = self.expected(self.nominal()) * weight
        furthest, signal = 0.0, np.zeros(self.n_rows)
        for strength in _PROBES.tolist():
            change = np.nan_to_num(self.expected(self.nominal(strength)) * weight - background, posinf=0, neginf=0)
            variance = np.where(counted, np.abs(background) + np.abs(change) + 1e-300, self.rows.sigma**2)
            if (distance := float(np.sum(change * change / variance))) > furthest:
                furthest, signal = distance, change / strength
            if furthest >= 1:
                break
        return np.array([signal, np.zeros(self.n_rows), background])

    def _unit(self, signal: Array) -> float:
        """Return roughly the factor k for which sum (k s)^2 / variance = 1."""
        size = np.abs(signal)
        total = float(size.sum())
        if total == 0:
            return np.inf
        share, counted = size / total, self.rows.sigma == 0
        variance = np.where(counted, np.abs(self.background) + share + 1e-300, self.rows.sigma**2)
        return float(np.sum(share * share / variance)) ** -0.5 / total
