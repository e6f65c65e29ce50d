"""Asymptotic CLs limits on the APEX spectrum (arXiv:1108.2750), by limitscan and by two calculations with iminuit.

They share no code with limitscan. All fit a Gaussian of σ = 1 MeV on a 7th-order polynomial within 15 MeV of the mass.
"""

from functools import cache
from time import process_time

import numpy as np
from iminuit import Minuit
from iminuit.cost import ExtendedBinnedNLL
from numpy.polynomial.chebyshev import chebint, chebval
from scipy.optimize import brentq
from scipy.special import kl_div, ndtr, ndtri

import limitscan

MASSES = (190, 201.25, 212.5, 223.75, 235)
HALF_WINDOW, WIDTH, ORDER, BIN, ALPHA = 15, 1.0, 7, 0.05, 0.05


def config(path, masses):
    spectrum = {
        "observed": {"table": str(path), "column": "count"},
        "edges": {"table": str(path), "centres": "m(e+e-)"},
        "window": [-HALF_WINDOW, HALF_WINDOW],
        "signal": {"shape": "gaussian", "width": WIDTH},
        "backgrounds": {"continuum": {"shape": "polynomial", "order": ORDER}},
    }
    return {"points": {"mass": masses}, "channels": {"apex": spectrum}}


def by_limitscan(scan, mass):
    """Return the observed limit and the five expected ones, in events."""
    limit = limitscan.cls_limit(scan.model(mass=mass), calculator="asymptotic")
    return [limit.observed, *limit.expected]


def usual_fit(counts, edges):
    """Return iminuit as its tutorials use it: its binned cost function on a cumulative distribution, and defaults."""

    def cumulative(x, p):
        return p[0] * ndtr(x / WIDTH) + chebval(x / HALF_WINDOW, chebint(p[1:])) * HALF_WINDOW / BIN

    return Minuit(ExtendedBinnedNLL(counts, edges, cumulative), first_guess(counts, edges))


def tuned_fit(counts, edges):
    """Return iminuit at its fastest: the bins' integrals are made once, and no fit ends with a Hessian."""
    basis = integrals(edges)
    minuit = Minuit(lambda p: 2 * kl_div(counts, basis @ p).sum(), first_guess(counts, edges))
    minuit.strategy, minuit.tol = 0, 0.01
    return minuit


def integrals(edges):
    """Return the signal and each Chebyshev polynomial in each bin."""
    polynomials = chebval(edges / HALF_WINDOW, chebint(np.eye(ORDER + 1))) * HALF_WINDOW / BIN
    return np.diff([ndtr(edges / WIDTH), *polynomials]).T


def first_guess(counts, edges):
    return [0.0, *np.linalg.lstsq(integrals(edges)[:, 1:], counts)[0]]


def profile(minuit):
    """Return a function that gives the least deviance, with the signal fixed or free. Each fit starts from the last."""
    minuit.errors = [100.0] + [1.0] * (ORDER + 1)

    @cache
    def fit(events):
        minuit.fixed[0] = events is not None
        minuit.values[0] = events or 0.0
        minuit.migrad()
        assert minuit.valid
        return minuit.fval, np.array(minuit.values)

    return fit


def by_iminuit(centres, counts, mass, make_fit=tuned_fit):
    """Return the same six limits from the formulae of arXiv:1007.1727."""
    inside = np.abs(centres - mass) < HALF_WINDOW
    edges = np.append(centres[inside] - BIN / 2, centres[inside][-1] + BIN / 2) - mass
    data = profile(make_fit(counts[inside], edges))
    asimov = profile(make_fit(integrals(edges) @ data(0.0)[1], edges))
    least, (best, *_) = data(None) if data(None)[1][0] > 0 else data(0.0)

    def cls(events):
        q, separation = max(data(events)[0] - least, 0) * (events > best), np.sqrt(asimov(events)[0])
        below = np.sqrt(q) if q <= separation**2 else (q + separation**2) / (2 * separation)
        return ndtr(-below) / ndtr(separation - below)

    def solve(function):
        return brentq(function, 30, 5000, rtol=1e-4)

    targets = [n + ndtri(1 - ALPHA * ndtr(n)) for n in (-2, -1, 0, 1, 2)]
    expected = [solve(lambda events, target=target: np.sqrt(asimov(events)[0]) - target) for target in targets]
    return [solve(lambda events: cls(events) - ALPHA), *expected]


def compare(path, repeats=3):
    """Print the calculations' limits and their CPU times: the best of several, without reading the file."""
    scan, (centres, counts) = limitscan.load(config(path, MASSES)), np.loadtxt(path, skiprows=1).T
    ways = {
        "limitscan": lambda mass: by_limitscan(scan, mass),
        "iminuit, usual": lambda mass: by_iminuit(centres, counts, mass, usual_fit),
        "iminuit, tuned": lambda mass: by_iminuit(centres, counts, mass, tuned_fit),
    }
    limits, seconds = {}, dict.fromkeys(ways, np.inf)
    for _ in range(repeats):
        for name, way in ways.items():
            start = process_time()
            limits[name] = np.array([way(mass) for mass in MASSES])
            seconds[name] = min(seconds[name], (process_time() - start) / len(MASSES))
    print(f"{'':15} {'ms a mass':>10} {'ratio':>6} {'differs by':>11}  observed limits")
    for name in ways:
        ratio, difference = seconds[name] / seconds["limitscan"], np.abs(limits[name] / limits["limitscan"] - 1).max()
        print(f"{name:15} {1000 * seconds[name]:10.1f} {ratio:6.0f} {difference:11.3%}  {limits[name][:, 0].round(1)}")
