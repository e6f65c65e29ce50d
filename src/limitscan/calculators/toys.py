"""Toys: drawn under a few strengths, the *anchors*, and reweighted as one mixture (Berns, arXiv:2303.11290).

Toys without signal then sample the far tail under a signal, and every strength between the nodes has an estimate.
"""

from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from limitscan.calculators.curves import (
    DISCRETE_TOLERANCE,
    MOST_FAILED,
    fit_curves,
    fit_distinct_curves,
    nudged,
    with_slopes,
)
from limitscan.calculators.ensemble import GROUPS, Ensemble, Outcomes
from limitscan.calculators.sampling import Sampling, constrained, draw_parameters, draw_pulled
from limitscan.errors import FitError
from limitscan.fitting.profile import Profile
from limitscan.model.codec import digest
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.test_statistics import Statistic
from limitscan.statistics.toys.bank import ToyBank

_VERSION = 1  # part of every chunk's key: raise it when chunks change
PER_ANCHOR = 64  # toys in a chunk, for each entry of `anchors`
_PLAIN_BATCH = 1024
_TOLERANCE = 1e-4


class Design(NamedTuple):
    """What toys to make. An anchor that is listed twice gets twice the toys."""

    statistic: Statistic
    nuisances: str  # frequentist or hybrid
    on_data: bool  # whether nuisance parameters are fitted to the data, or to the expected data without signal
    nodes: tuple[float, ...]
    anchors: tuple[float, ...]
    seed: int
    pulled: bool = False  # hybrid toys also draw about the fit without signal, where a large excess is likeliest


class Toys:
    """Makes the chunks of one design. A chunk depends on nothing but the model, the design and its index."""

    def __init__(self, analysis: Analysis, design: Design) -> None:
        # Fits of its own, so that no warm start from what the caller fitted before can change a digit.
        model = analysis.likelihood.model
        self._analysis = Analysis(model, analysis.expected_from)
        self._fitter = self._analysis.toy_fitter
        self._likelihood, self.design, self._nodes = self._fitter.likelihood, design, np.array(design.nodes)
        self._is_hybrid = design.nuisances == "hybrid"
        self._sampling = Sampling(self._likelihood, auxiliary=not self._is_hybrid)
        self._anchors, repeats = np.unique(design.anchors, return_counts=True)
        self._counts = PER_ANCHOR * repeats
        source = "data" if design.on_data else analysis.expected_from
        self.key = sha256(repr((_VERSION, digest(model), source, design)).encode()).hexdigest()

    @property
    def chunk_size(self) -> int:
        return int(self._counts.sum())

    def ensemble(self, bank: ToyBank, count: int, *, forecast: int) -> Ensemble:
        """Return the ensemble of the first `count` chunks."""
        outcomes = Outcomes.from_columns(np.vstack(bank.chunks(self.key, self.chunk, count, forecast=forecast)))
        for log_weight in (
            outcomes.log_background_weight,
            outcomes.log_weights[:, : len(self._nodes)],
            outcomes.log_weight_cap,
        ):
            log_weight -= np.log(count)
        return _checked(Ensemble(self.design.statistic, self._nodes, outcomes))

    def chunk(self, index: int) -> Array:
        """Return one chunk's `Outcomes`, side by side."""
        rng = np.random.default_rng([int(self.key, 16), index])
        drawn, log_share = None, np.zeros(self.chunk_size)
        if self._is_hybrid and self.design.pulled:
            drawn, log_share = draw_pulled(self._likelihood, rng, self.chunk_size, self._hypotheses[0.0])
        elif self._is_hybrid:
            drawn = draw_parameters(self._likelihood, rng, self.chunk_size)
        means = {strength: self._means(strength, drawn) for strength in self._hypotheses}
        parts = [slice(end - count, end) for end, count in zip(np.cumsum(self._counts), self._counts, strict=True)]
        data = np.vstack(
            [
                self._sampling.draw(rng, means[anchor] if drawn is None else means[anchor][part], count)
                for anchor, part, count in zip(self._anchors, parts, self._counts, strict=True)
            ]
        )
        curves = [self._curves(anchor, data[part]) for anchor, part in zip(self._anchors, parts, strict=True)]
        return np.column_stack([np.vstack(curves), *self._log_weights(data, means, log_share)])

    def observed(self) -> Outcomes:
        """Return the data's own curve, interpolated as the toys' are so that equal outcomes tie."""
        profile = self._analysis.data
        curves = fit_curves(profile, profile.data[None], self.design.statistic, self._nodes, DISCRETE_TOLERANCE)
        if not np.isfinite(curves.columns()).all():
            raise FitError("a fit to the data did not converge")
        return Outcomes(*curves, np.zeros(1), np.zeros_like(curves.values), np.zeros(1))

    def plain_ensemble(self, count: int) -> Ensemble:
        """Return `count` toys without signal and as many under the only node, each counted under its own hypothesis."""
        rng, curves = np.random.default_rng(int(self.key, 16)), []
        for anchor in self._anchors.tolist():
            for size in np.diff([*range(0, count, _PLAIN_BATCH), count]).tolist():
                drawn = draw_parameters(self._likelihood, rng, size) if self._is_hybrid else None
                means = self._means(anchor, drawn)
                curves.append(self._curves(anchor, self._sampling.draw(rng, means, size)))
        own, never = -np.log(count), -1e4
        weights = np.repeat([[own, never, 0.0, 0.0], [never, own, 0.0, 0.0]], count, axis=0)
        table = np.hstack([np.vstack(curves), weights])
        filler = np.tile([0.0] * (table.shape[1] - 1) + [-np.inf], (-len(table) % GROUPS, 1))
        return _checked(Ensemble(self.design.statistic, self._nodes, Outcomes.from_columns(np.vstack([table, filler]))))

    def _curves(self, anchor: float, data: Array) -> Array:
        """Return the `Curves` of data sets that were drawn under `anchor`, side by side."""
        name, guide = self.design.statistic, self._guides[anchor]
        if self._sampling.is_discrete:
            return fit_distinct_curves(guide, data, name, self._nodes, DISCRETE_TOLERANCE).columns()
        return fit_curves(guide, data, name, self._nodes, _TOLERANCE).columns()

    @cached_property
    def _hypotheses(self) -> dict[float, Array]:
        """The parameters under each strength that weights are needed at."""
        profile = self._analysis.data if self.design.on_data else self._analysis.expected
        hypotheses = {0.0: profile.at(0.0).x}
        for strength in sorted({*self.design.nodes, *self.design.anchors}, key=abs):
            hypotheses[strength] = profile.at(max(strength, 0.0)).x
        for node, above in zip(self.design.nodes, nudged(self._nodes).tolist(), strict=True):
            hypotheses[above] = profile.at(node).x + (above - node) * profile.at(node).tangent
        return hypotheses

    @cached_property
    def _guides(self) -> dict[float, Profile]:
        """For each anchor, the profile of its average data, with every fit that chunks will ask of it."""
        guides, rows = {}, self._likelihood.n_rows
        for anchor in self._anchors.tolist():
            x = self._hypotheses[anchor]
            data = self._means(anchor, self._likelihood.nominal() if self._is_hybrid else None)
            if self._is_hybrid:
                data[rows:] = self._likelihood.observed[rows:]
            guide = guides[anchor] = Profile(self._fitter, data, x)
            for strength in (max(anchor, 0.0), *sorted({0.0, *self.design.nodes}, key=lambda s: abs(s - anchor))):
                guide.at(strength)
            guide.at(guide.free_start)
        return guides

    def _means(self, strength: float, drawn: Array | None) -> Array:
        """Return the means of the data under a strength, with any `drawn` values for the constrained parameters."""
        likelihood, x, node = self._likelihood, self._hypotheses[strength], self.design.nodes[0]
        means = likelihood.asimov(x if drawn is None else np.where(constrained(likelihood), drawn, x))
        if strength >= 0:
            return means
        # See `far_tail`. Every toy is tilted alike, whatever signal efficiency was drawn for it.
        typical = None if drawn is None else likelihood.nominal()
        return self._sampling.tilted(means, self._means(0.0, typical), self._means(node, typical), -strength / node)

    def _log_weights(self, data: Array, means: dict[float, Array], log_share: Array) -> Sequence[Array]:
        log_p = {strength: self._sampling.log_probability(data, mean) for strength, mean in means.items()}
        mixture = logsumexp([log_p[anchor] for anchor in self._anchors], axis=0, b=self._counts[:, None]) - log_share
        at_nodes, above = (
            np.array([log_p[s] - mixture for s in nodes]).T for nodes in (self._nodes, nudged(self._nodes))
        )
        # No hypothesis makes data likelier than their own values do. The cap keeps interpolation below that.
        return log_p[0.0] - mixture, with_slopes(self._nodes, at_nodes, above), -mixture


def _checked(ensemble: Ensemble) -> Ensemble:
    """Return the ensemble, unless so many of its fits failed that leaving them out could bias it."""
    if ensemble.failed > MOST_FAILED * ensemble.fitted:
        raise FitError(f"{ensemble.failed} of {ensemble.fitted} toys could not be fitted")
    return ensemble
