"""Simulate the tables of the optimum interval method, into src/limitscan/statistics/yellin/. It takes a minute."""

from pathlib import Path

import numba
import numpy as np
from scipy.special import logit, ndtr, pdtr

from limitscan.statistics.yellin import intervals
from limitscan.statistics.yellin.intervals import COUNTS, LEVELS, LOGIT_STEP, MOST_TABULATED, TOTALS
from limitscan.statistics.yellin.limits import LOG_TAILS, ROOTS

FOLDER = Path(intervals.__file__).parent
TOYS, MANY_EVENT_TOYS = 100_000, 50_000
MANY_EVENTS = MOST_TABULATED * 2.0 ** np.arange(7)
NODES = 48  # at which the tails are computed, to be interpolated for the toys


@numba.njit(fastmath=True)
def simulate(rng, totals, counts):
    """Return by count and toy the largest intervals among so many flat events."""
    shares = np.ones((len(counts), len(totals)))
    for toy, total in enumerate(totals):
        ends = np.cumsum(rng.standard_exponential(total + 2))
        # Integers, whose maximum the processor finds several at a time.
        ends = ((ends - ends[0]) / (ends[-1] - ends[0]) * 2**30).astype(np.int32)
        for row, count in enumerate(counts):
            if count < total:
                largest, above = np.int32(0), ends[count + 1 :]
                for index in range(len(above)):
                    largest = max(largest, np.int32(above[index] - ends[index]))
                shares[row, toy] = min(largest, 2**30 - 1) / 2**30
    return shares


def least_tails(shares, tails_of):
    """Return each toy's least tail among its intervals short of the whole range. `tails_of` takes a share by count."""
    inner = np.where(shares < 1, shares, 0)
    nodes = np.linspace(shares.min(axis=1).clip(max=0.999), inner.max(axis=1).clip(1e-3), NODES)
    log_tails, least = np.log(np.array([tails_of(row) for row in nodes]) + 1e-300), np.zeros(shares.shape[1])
    for row, x, y in zip(shares, nodes.T, log_tails.T, strict=True):
        least = np.minimum(least, np.where(row < 1, np.interp(row, x, y), 0))
    return np.exp(least)


def trials(tails, toys):
    """Return the probability of a tail below each of `LOG_TAILS`, as a multiple of that."""
    return np.sort(tails).searchsorted(np.exp(LOG_TAILS)) / toys / np.exp(LOG_TAILS)


def quantiles(rng):
    steps = np.zeros((len(COUNTS), len(TOTALS), len(LEVELS)), np.int16)
    for total in TOTALS[1:]:
        shares = np.sort(simulate(rng, np.full(TOYS, total), COUNTS[:total]))
        steps[:total, total] = np.rint(logit(shares[:, (ndtr(LEVELS) * TOYS).astype(int)]) / LOGIT_STEP)
    return np.diff(np.diff(steps, axis=2, prepend=0), axis=1, prepend=0).astype(np.int16)


def few_events(rng, mu):
    """Return the trials of the smooth part, and by total the share of toys whose optimum is the whole range."""
    totals = rng.poisson(mu, TOYS)
    shares = np.ones((len(COUNTS), TOYS))
    tried = COUNTS[: int(mu) + 2]
    shares[tried] = simulate(rng, totals, tried)
    inner = least_tails(
        shares, lambda row: intervals.few_event_tails(row, intervals.tails_by_total(row), np.array([mu]))[0]
    )
    is_whole = pdtr(totals, mu) <= inner
    whole, every = (np.bincount(some, minlength=len(COUNTS))[COUNTS] for some in (totals[is_whole], totals))
    return trials(inner[~is_whole], TOYS), whole / np.maximum(every, 1)


def many_events(rng, mu):
    totals = rng.poisson(mu, MANY_EVENT_TOYS)
    counts = intervals.many_event_counts(int(mu) + 1)[:-1]
    inner = least_tails(simulate(rng, totals, counts), lambda row: intervals.many_event_tails(row, counts, mu))
    return trials(np.minimum(inner, intervals.many_event_tails(np.ones(len(totals)), totals, mu)), len(totals))


def many_event_fit(rng):
    """Return a and b of ln(trials) = a + b ln(ln(mu)), for each of `LOG_TAILS`. No simulated value lies above."""
    x, y = np.log(np.log(MANY_EVENTS)), np.log([many_events(rng, mu) for mu in MANY_EVENTS])
    slope = np.polynomial.polynomial.polyfit(x, y, 1)[1]
    return np.array([(y - np.outer(x, slope)).max(axis=0), slope])


def save(name, numbers):
    np.savez_compressed(FOLDER / f"{name}.npz", **{name: numbers})


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    save("quantiles", quantiles(rng))
    smooth, whole = zip(*(few_events(rng, root**2) for root in ROOTS), strict=True)
    save("trials", np.array(smooth, np.float16))
    save("whole", np.array(whole, np.float16))
    save("many_trials", many_event_fit(np.random.default_rng(2)))
