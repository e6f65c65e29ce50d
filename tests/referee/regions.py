"""Made-up measurements of two parameters, and their q and Feldman-Cousins p-values on grids, in plain NumPy."""

from dataclasses import dataclass, replace

import numpy as np

# The factors on three processes, as limitscan reads them and as NumPy does, and the ranges of a and b.
KINDS = {
    "strengths": (["a", "b", "1"], lambda a, b: [a, b, 1 + 0 * a], (-2, 5), (-2, 5)),
    "bounded": (["a", "b", "1"], lambda a, b: [a, b, 1 + 0 * a], (0, 4), (0, 4)),
    "eft": (
        ["(1 + a)^2", "(1 + b - a/2)^2", "b^2"],
        lambda a, b: [(1 + a) ** 2, (1 + b - a / 2) ** 2, b * b],
        (-4, 3),
        (-4, 3),
    ),
    "couplings": (
        ["a^2", "b^2", "(1.3*a - 0.3*b)^2"],
        lambda a, b: [a * a, b * b, (1.3 * a - 0.3 * b) ** 2],
        (-2.5, 2.5),
        (-2.5, 2.5),
    ),
    "oscillation": (
        ["a * sin(b)^2", "a * sin(1.7*b)^2", "a * sin(2.9*b)^2"],
        lambda a, b: [a * np.sin(k * b) ** 2 for k in (1, 1.7, 2.9)],
        (0, 4),
        (0.3, 6),
    ),
}


@dataclass(frozen=True)
class Measurement:
    kind: str
    signals: np.ndarray  # by process and bin
    background: np.ndarray
    uncertainty: float  # log-normal, on the background
    observed: np.ndarray

    @property
    def ranges(self):
        return KINDS[self.kind][2:]

    def config(self):
        background = {"yields": self.background.tolist(), "uncertainties": {"rate": f"{100 * self.uncertainty:g}%"}}
        channel = {
            "observed": self.observed.tolist(),
            "signals": dict(zip("xyz", self.signals.tolist(), strict=True)),
            "backgrounds": {"b": background if self.uncertainty else background["yields"]},
            "factors": dict(zip("xyz", KINDS[self.kind][0], strict=True)),
        }
        ranges = {
            name: {"from": low, "to": high, "value": 1} for name, (low, high) in zip("ab", self.ranges, strict=True)
        }
        return {"channels": {"c": channel}, "parameters": ranges}

    def signal(self, a, b):
        return np.stack(KINDS[self.kind][1](*np.broadcast_arrays(a, b)), axis=-1) @ self.signals

    def nll(self, a, b):
        """-ln L with the nuisance parameter profiled, by a ternary search."""
        signal = self.signal(a, b)

        def at(pull):
            mean = np.maximum(signal + self.background * (1 + self.uncertainty) ** pull[..., None], 1e-9)
            return (mean - self.observed * np.log(mean)).sum(axis=-1) + pull**2 / 2

        low, high = np.full(signal.shape[:-1], -12.0), np.full(signal.shape[:-1], 12.0)
        for _ in range(32 if self.uncertainty else 0):
            third = (high - low) / 3
            is_left = at(low + third) < at(high - third)
            low, high = np.where(is_left, low, low + third), np.where(is_left, high - third, high)
        return at((low + high) / 2)

    def lowest(self, a=None):
        """The lowest -ln L, at a value of a or at any. It zooms in on the lowest points of a grid."""
        ranges = np.array([self.ranges[0] if a is None else (a, a), self.ranges[1]], float)
        grid = np.stack(np.meshgrid(np.unique(np.linspace(*ranges[0], 71)), np.linspace(*ranges[1], 141))).reshape(
            2, -1
        )
        centres, width = grid[:, np.argsort(self.nll(*grid))[:12]], np.diff(ranges) / [[70], [140]]
        steps = np.stack(np.meshgrid(*[np.linspace(-2, 2, 5)] * 2)).reshape(2, 1, -1)
        for _ in range(14):
            near = (centres[..., None] + steps * width[..., None]).clip(ranges[:, :1, None], ranges[:, 1:, None])
            values = self.nll(*near)
            centres, width = near[:, np.arange(12), values.argmin(axis=1)], width * 0.65
        return values.min()

    def p_value(self, a, b, toys, rng):
        """The share of toys at (a, b) whose q is at least the data's. There must be no nuisance parameter."""
        grid = np.meshgrid(*(np.linspace(*ends, 161) for ends in self.ranges))
        means = np.maximum(self.signal(np.append(a, grid[0]), np.append(b, grid[1])) + self.background, 1e-9)
        data = np.vstack([self.observed, rng.poisson(means[0], (toys, len(means[0])))])
        parts = (means.sum(axis=1) - some @ np.log(means).T for some in np.array_split(data, toys // 200))
        q = np.concatenate([2 * (nll[:, 0] - nll.min(axis=1)) for nll in parts])
        return np.mean(q[1:] >= q[0] - 1e-9)

    def repeated(self, a, b, rng):
        return replace(self, observed=rng.poisson(self.signal(a, b) + self.background))


def make(seed, *, is_known=False):
    rng, kind = np.random.default_rng(seed), list(KINDS)[seed % len(KINDS)]
    background = rng.uniform(0.5, 2, 5).round(2) * rng.choice([40, 400] if kind == "strengths" else [3, 40, 400])
    signals = (
        rng.dirichlet([0.5] * 5, 3) * np.sqrt(background) * rng.uniform(1.5, 3 if kind == "strengths" else 6)
    ).round(3)
    uncertainty = 0.0 if is_known or rng.random() < 0.3 else round(rng.uniform(0.01, 0.15), 3)
    return Measurement(kind, signals, background, uncertainty, background).repeated(*rng.uniform(0.3, 1.3, 2), rng)


def disagreements(measurement, region):
    """Yield where limitscan's q, or q at the end of an interval, is not the referee's."""
    lowest, tested = measurement.lowest(), region.table("confidence_region")
    wanted, found = (
        2 * (measurement.nll(tested["a"].to_numpy(), tested["b"].to_numpy()) - lowest),
        tested["q"].to_numpy(),
    )
    if (off := np.abs(found - wanted)[np.minimum(found, wanted) < 20].max()) > 0.01:
        yield f"q is off by {off:.3g}"
    ranges = region.intervals("a", 0.95)
    for a in [*np.linspace(*measurement.ranges[0], 25), *np.ravel(ranges)]:
        excess, is_end = (
            2 * (measurement.lowest(a) - lowest) - 3.8415,
            a in np.ravel(ranges) and a not in measurement.ranges[0],
        )
        if abs(excess) > 0.03 and (is_end or (excess < 0) != any(low <= a <= high for low, high in ranges)):
            yield f"q - 3.84 is {excess:.3g} at a = {a:.4g}, with the intervals {ranges}"
