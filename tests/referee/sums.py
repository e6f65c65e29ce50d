"""Neyman constructions as sums over outcomes: all of them, or a quasi-random quadrature in place of toys."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp, ndtr, ndtri

from referee.fits import descend, lowest
from referee.formulae import BANDS

TIE = 1e-7  # statistics that differ by less are equal
# A bin with a millionth of the signal tells outcomes apart in theory only. The limit jumps as such a bin appears, so to
# take differences up to this size for ties is right too.
NEAR_TIE = 1e-4


@dataclass
class Outcomes:
    """Possible data sets, of which the first is the observed one, and a grid of μ that starts with 0."""

    search: object
    mu: np.ndarray
    rows: np.ndarray
    probability: np.ndarray  # by outcome and μ

    def __post_init__(self):
        search, everything = self.search, np.arange(len(self.search.parameters) + 1)
        if search.parameters:
            fits = [
                lowest(search, np.full(len(self.rows), mu), self.rows, tolerance=1e-7, most_starts=4) for mu in self.mu
            ]
            self.nll = np.array([values for values, _ in fits]).T
            starts = np.array([points for _, points in fits])[self.nll.argmin(1), np.arange(len(self.rows))]
        else:
            self.nll = search.table_of_nll(search.expectation(self.mu[:, None]), self.rows)
            self.nll += (search.nll(search.expectation(self.mu[-1:]), self.rows) - self.nll[:, -1])[:, None]
            starts = self.mu[self.nll.argmin(1), None]
        self.least, best = descend(search, starts, self.rows, everything)
        self.mu_hat = best[:, 0]

    def statistic(self, name):
        """By outcome and μ. Larger values speak more against that μ."""
        if name == "tevatron":
            return 2 * (self.nll - self.nll[:, :1])
        t = 2 * np.maximum(self.nll - self.least[:, None], 0)
        return t if name == "unified" else np.where(self.mu > self.mu_hat[:, None], t, 0)

    def tails(self, name, ties, tie):
        """The probabilities, with and without signal, of a statistic at least as large as each outcome's."""
        q, found = self.statistic(name), np.zeros((2, *self.nll.shape))
        for j, mu in enumerate(self.mu):
            weights = self.probability[:, [j, 0]].T
            found[:, :, j] = _at_least(q[:, j], weights, q[:, j] - tie)
            if ties:
                found[:, :, j] += ties(self, mu, q[:, j], weights, tie)
        return found

    def p_values(self, method, statistic="lhc", ties=None, tie=TIE):
        with_signal, without = self.tails("unified" if method == "fc" else statistic, ties, tie)
        if method != "cls":
            return with_signal
        cls = with_signal / np.maximum(without, 1e-300)
        return ties.floor(self, cls) if ties else cls

    def upper_ends(self, p, alpha):
        """For each outcome, where its p-value first falls below alpha, and where it last does."""
        accepted, last = p >= alpha, len(self.mu) - 1
        highest = last - accepted[:, ::-1].argmax(1)
        falls = np.column_stack([accepted[:, :-1] & ~accepted[:, 1:], np.ones(len(p), dtype=bool)])
        ends = []
        for i in (falls.argmax(1), highest):
            at = np.minimum(i, last - 1)
            before, after = (np.log(np.maximum(p[np.arange(len(p)), k], 1e-300)) for k in (at, at + 1))
            share = (before - np.log(alpha)) / np.maximum(before - after, 1e-300)
            end = np.where(i == last, np.inf, self.mu[at] + np.diff(self.mu)[at] * np.clip(share, 0, 1))
            ends.append(np.where(accepted.any(1), end, 0))
        return ends

    def quantiles(self, values, probabilities):
        """Of a value for each outcome, without signal."""
        order = np.argsort(values)
        cumulative = np.cumsum(self.probability[order, 0])
        return values[order][np.searchsorted(cumulative, np.asarray(probabilities) * cumulative[-1])]

    def bands(self, values, slack):
        """For each band, the quantiles on both sides of it: they differ where it lies on a step."""
        return np.column_stack([self.quantiles(values, ndtr(BANDS) + shift) for shift in (-slack, slack)])

    def p0(self):
        q0 = self.statistic("unified")[:, 0]
        return min(self.probability[q0 >= q0[0] - TIE, 0].sum(), 0.5)


def _at_least(values, weights, thresholds):
    order = np.argsort(values)
    above = np.cumsum(np.column_stack([weights[:, order], np.zeros(len(weights))])[:, ::-1], axis=1)[:, ::-1]
    return above[:, np.searchsorted(values[order], thresholds)]


def all_counts(means):
    """Every set of counts that is not very unlikely under one of these means."""
    ranges = [np.arange(stats.poisson.isf(1e-9, mean + 1e-9) + 2) for mean in means.max(0)]
    counts = np.stack(np.meshgrid(*ranges), -1).reshape(-1, len(ranges))
    return counts[np.max([stats.poisson.logpmf(counts, mean).sum(1) for mean in means], axis=0) > np.log(1e-9)]


def enumerated(search, mu):
    """All outcomes of counts without nuisance parameters."""
    means = search.expectation(mu[:, None])
    rows = np.vstack([search.data, all_counts(means[np.linspace(0, len(mu) - 1, 8).astype(int)])])
    rows = np.vstack([rows[:1], rows[(rows != rows[0]).any(1)]])
    log_p = stats.poisson.logpmf(rows, means[-1]).sum(1)[:, None] - search.table_of_nll(means, rows)
    return Outcomes(search, mu, rows, np.exp(log_p + search.table_of_nll(means[-1:], rows)))


def integrated(formulae, mu, nuisances, size):
    """Outcomes at Sobol points of a mixture of all hypotheses, each with its weight under every one of them.

    A hypothesis is a set of weighted means: one for frequentist toys, and many for hybrid ones.
    """
    search = formulae.search
    points, prior = formulae.data.point(mu)[:, None], np.ones(1)
    drawn = np.r_[np.ones(search.bins, dtype=bool), (search.gaussian | search.poisson) & (nuisances != "hybrid")]
    if nuisances == "hybrid":
        # Spread wider than the priors and weighted back, since a large deficit comes from their far tails.
        pulls = 1.5 * ndtri(stats.qmc.Sobol(len(search.parameters), seed=1).random(512))
        uniform, prior = ndtr(pulls), np.exp(-(1 - 1.5**-2) * (pulls**2).sum(1) / 2)
        events = np.maximum(search.each("events"), 1)
        priors = np.where(search.gaussian, pulls, stats.gamma.ppf(uniform, events + 1) / events)
        points = np.repeat(points, len(uniform), axis=1)
        points[..., 1:] = np.where(search.gaussian | search.poisson, priors, points[..., 1:])
    means = np.where(drawn, search.expectation(points), search.data)
    means = np.where(search.counted, np.maximum(means, 0), means)

    # Outcomes without signal decide the median, so they get a third. A tenth are drawn about the observed counts, which
    # no hypothesis reaches after a large deficit.
    is_count = search.counted & (np.arange(len(drawn)) < search.bins)
    means = np.concatenate([means, np.where(is_count, search.data + 0.3, means[:1])])
    shares = np.r_[0.35, np.full(len(mu) - 1, 0.55 / (len(mu) - 1)), 0.1]
    uniform = stats.qmc.Sobol(len(drawn) + 2, seed=2).random(size)
    chosen = means[np.searchsorted(np.cumsum(shares), uniform[:, -2]), (uniform[:, -1] * means.shape[1]).astype(int)]
    counts = stats.poisson.ppf(uniform[:, :-2], np.where(search.counted, chosen, 0) + 1e-100)
    rows = np.where(drawn, np.where(search.counted, counts, chosen + ndtri(uniform[:, :-2])), search.data)
    rows, repeats = np.unique(rows, axis=0, return_counts=True)

    tables = (-search.table_of_nll(mean, rows) for mean in means)
    log_p, log_drawn = np.transpose(
        [[logsumexp(table, axis=1, b=b) for b in (prior, 1)] for table in tables], (1, 2, 0)
    )
    weights = repeats[:, None] * np.exp(log_p[:, :-1] - logsumexp(log_drawn, axis=1, b=shares, keepdims=True))
    return Outcomes(search, mu, np.vstack([search.data, rows]), np.vstack([0 * mu, weights / weights.sum(0)]))


class KeptTies:
    """What the default toys add to frequentist ones (docs/statistics.md, "Ties")."""

    def __init__(self, formulae):
        search, fitted = formulae.search, formulae.data.point(0.0)
        self.background, with_signal = search.expectation(search.nominal([0, 1]))[:, : search.bins]
        self.signal = with_signal - self.background

        def frozen(mu):  # q of the Asimov data, with the nuisance parameters held at the fit without signal
            points = np.column_stack([mu, np.tile(fitted[1:], (len(mu), 1))])
            return 2 * search.nll(search.expectation(points), formulae.asimov.data)

        total, statistical = (formulae.ends(lambda mu, q=q: -q(mu)[None], -1)[0, 1] for q in (formulae.asimov, frozen))
        self.events = (search.expectation(np.r_[1, fitted[1:]]) - formulae.asimov.data).sum()
        self.sigma, self.weight = max(1, total * self.events), (statistical / total) ** 3

    def __call__(self, outcomes, mu, q, weights, tie):
        """The weight of outcomes that tie with each one at nominal parameters, and have a slightly lower q."""
        per_event = np.log1p(mu * self.signal / np.maximum(self.background, 1e-100))
        per_event[per_event < tie * per_event.max()] = 0
        _, group = np.unique((outcomes.rows[:, : len(per_event)] @ per_event).round(9), return_inverse=True)
        q = np.clip(q, -1e3, 1e3)
        ranked, reach = q + 1e4 * group, 1.2 * np.sqrt(np.maximum(np.abs(q), 4)) / self.sigma
        return self.weight * (
            _at_least(ranked, weights, ranked - reach - tie) - _at_least(ranked, weights, ranked - tie)
        )

    def floor(self, outcomes, cls):
        return np.maximum(cls, np.exp(-outcomes.mu * self.events))


def two_hypotheses(baseline, alternative):
    """The tails of q = -2 ln L(alternative) / L(baseline), for counts without nuisance parameters."""
    means = np.array([search.expectation(np.ones(1)) for search in (baseline, alternative)])
    rows = np.vstack([baseline.data, all_counts(means)])
    first, second = (stats.poisson.logpmf(rows, mean).sum(1) for mean in means)
    observed, q = 2 * (first - second)[0], 2 * (first - second)[1:]
    first, second = np.exp(first[1:]), np.exp(second[1:])
    return {
        "q_observed": observed,
        "p_baseline": first[q <= observed + TIE].sum(),
        "p_alternative": second[q >= observed - TIE].sum(),
        "cls_observed": second[q >= observed - TIE].sum() / first[q >= observed - TIE].sum(),
    }


def unified_count(count, background, cl=0.9):
    """Feldman and Cousins' interval on the signal events in one count (physics/9711021, section IV).

    As in the paper, the upper end is lengthened to the longest that any larger background gives.
    """
    top = max(count - background, 0) + 3 * np.sqrt(count + 1) + 3
    spread = 6 * np.sqrt(background + top) + 12
    n = np.arange(max(0, int(min(background, count) - spread)), int(max(background, count) + top + spread))

    def accepted(signal, b):
        mean, best = (signal + b + 1e-100)[..., None], np.maximum(n, b + 1e-100)
        log_p = n * np.log(mean) - mean
        rank = log_p - n * np.log(best) + best
        return (np.exp(log_p - gammaln(n + 1)) * (rank > rank[..., int(count - n[0]), None] + 1e-12)).sum(-1) < cl

    def ends(b, signal):
        inside = signal[accepted(signal, b)]
        return inside.min(initial=np.inf), inside.max(initial=0)

    low, high = ends(background, np.linspace(0, top, 4001 if len(n) < 200 else 1001))
    for b in background + np.arange(0.004, 1.5, 0.004) if count < background + 1.5 and len(n) < 300 else ():
        high = max(high, ends(b, high + np.linspace(0, 0.4, 81))[1])
    return low, high
