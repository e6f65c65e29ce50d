"""Lowest minima by brute force: Newton's method from a grid of starts, for many data sets at once."""

from itertools import combinations, product

import numpy as np

STEP = 1e-4  # of the finite differences


def _derivatives(search, points, data, free):
    """The gradient and Hessian of -ln L. Only the means are differenced, since they are smooth also at a bound."""
    unit, pairs = STEP * np.eye(points.shape[1])[free], list(combinations(range(len(free)), 2))
    stencil = np.array([0 * unit[0], *unit, *-unit, *(unit[i] + unit[j] for i, j in pairs)])
    means = search.expectation(points + stencil[:, None])
    mean, up, down = means[0], means[1 : len(free) + 1], means[len(free) + 1 : 2 * len(free) + 1]
    safe = np.maximum(mean, 1e-100)
    first = np.where(search.counted, 1 - data / safe, mean - data)
    second = np.where(search.counted, data / safe**2, 1)
    jacobian = (up - down) / (2 * STEP)
    hessian = np.einsum("inr,jnr->nij", jacobian * second, jacobian)
    for i in range(len(free)):
        hessian[:, i, i] += np.einsum("nr,nr->n", first, up[i] + down[i] - 2 * mean) / STEP**2
    for both, (i, j) in zip(means[2 * len(free) + 1 :], pairs, strict=True):
        hessian[:, i, j] += np.einsum("nr,nr->n", first, both - up[i] - up[j] + mean) / STEP**2
        hessian[:, j, i] = hessian[:, i, j]
    return np.einsum("inr,nr->ni", jacobian, first), hessian


def _downhill(gradient, hessian, held):
    """Newton's step in the parameters that are not held, with negative curvatures turned round."""
    scale = ~held / np.sqrt(np.abs(np.einsum("nii->ni", hessian)) + 1e-3)
    curvatures, axes = np.linalg.eigh(np.nan_to_num(hessian * scale[:, :, None] * scale[:, None, :]))
    along = np.einsum("nij,ni->nj", axes, gradient * scale) / np.maximum(np.abs(curvatures), 1e-9)
    return -np.einsum("nij,nj->ni", axes, along) * scale


def descend(search, points, data, free, tolerance=1e-9):
    """Return -ln L at the local minimum below each point, and the minima. `free` lists the coordinates that move."""
    points, data = np.array(points), np.broadcast_to(data, (len(points), np.shape(data)[-1]))
    low, high = np.r_[0, search.each("low")][free], np.r_[np.inf, search.each("high")][free]
    with np.errstate(all="ignore"):
        values = search.nll(search.expectation(points), data)
        moving = np.flatnonzero(np.isfinite(values) & (len(free) > 0))
        for _ in range(200):
            if not len(moving):
                break
            here = points[moving][:, free]
            gradient, hessian = _derivatives(search, points[moving], data[moving], free)
            at_low, at_high = here <= low + 1e-13, here >= high - 1e-13
            held = (at_low & (gradient > 0)) | (at_high & (gradient < 0))
            step = _downhill(gradient, hessian, held)
            while (outward := (at_low & (step < 0)) | (at_high & (step > 0))).any():
                held |= outward
                step = _downhill(gradient, hessian, held)
            promising = -(gradient * step).sum(1) > tolerance
            room = np.minimum(np.where(step > 0, high - here, here - low), np.maximum(1, np.abs(here)))
            step *= np.minimum(1, np.where(step == 0, 1, room / np.abs(step)).min(1))[:, None]
            trying, step, moved = moving[promising], step[promising], []
            for _ in range(14):
                if not len(trying):
                    break
                trial = points[trying]
                trial[:, free] = np.clip(trial[:, free] + step, low, high)
                reached = search.nll(search.expectation(trial), data[trying])
                better = reached < values[trying]
                points[trying[better]], values[trying[better]] = trial[better], reached[better]
                moved.extend(trying[better])
                trying, step = trying[~better], step[~better] / 3
            moving = np.array(moved, dtype=int)
    return values, points


def lowest(search, mu, data, hints=(), tolerance=1e-9, most_starts=None):
    """Return the lowest -ln L at each μ, and where. `data` is one set, or one for each μ. Hints are more starts."""
    size = len(search.parameters)
    starts = [*product(*(parameter.starts for parameter in search.parameters.values())), *hints]
    points = np.array([np.column_stack([mu, np.broadcast_to(start, (len(mu), size))]) for start in starts])
    if most_starts and len(starts) > most_starts:  # many data sets at one μ: each takes its best of every few starts
        table = search.table_of_nll(search.expectation(points[:, 0]), data)
        groups = np.array_split(np.arange(len(starts)), most_starts)
        points = points[[group[table[:, group].argmin(1)] for group in groups], 0]
    data = np.broadcast_to(data, (len(points), len(mu), np.shape(data)[-1])).reshape(len(points) * len(mu), -1)
    values, minima = descend(search, points.reshape(-1, size + 1), data, np.arange(1, size + 1), tolerance)
    best = values.reshape(len(points), -1).argmin(0) * len(mu) + np.arange(len(mu))
    return values[best], minima[best]


class Profile:
    """-2 ln L of one data set at its lowest minimum in θ, as a function of μ. It remembers every fit."""

    def __init__(self, search, data):
        self.search, self.data = search, data
        self.mu, self.values, self.points = np.zeros(0), np.zeros(0), np.zeros((0, len(search.parameters) + 1))

    def __call__(self, mu):
        new = np.setdiff1d(mu, self.mu)
        if len(new):
            after = np.searchsorted(self.mu, new)
            neighbours = [self.points[np.clip(i, 0, len(self.mu) - 1), 1:] for i in (after - 1, after) if len(self.mu)]
            values, points = lowest(self.search, new, self.data, neighbours)
            self.mu, self.values = np.insert(self.mu, after, new), np.insert(self.values, after, 2 * values)
            self.points = np.insert(self.points, after, points, axis=0)
        return self.values[np.searchsorted(self.mu, mu)]

    def point(self, mu):
        self(mu)
        return self.points[np.searchsorted(self.mu, mu)]

    def minimum(self):
        """Return the best μ ≥ 0 and the value there, by zooming in on every dip among the fits so far."""
        for _ in range(4):
            padded = np.r_[np.inf, self.values, np.inf]
            dips = (self.values < padded[:-2] - 1e-7) & (self.values <= padded[2:] + 1e-7)
            ends = np.r_[self.mu[0], self.mu, self.mu[-1]]
            self(np.concatenate([np.linspace(ends[i], ends[i + 2], 10) for i in np.flatnonzero(dips)]))
        best = np.argmax(self.values <= self.values.min() + 1e-7)
        return self.mu[best], self.values.min()
