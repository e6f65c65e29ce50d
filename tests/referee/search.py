"""A plain description of a made-up search, and its likelihood as docs/statistics.md defines it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from referee import shapes

# What multiplies a sample. Below μ = 0 only derivatives look, and they see a constant.
SCALINGS = {
    "background": np.ones_like,
    "signal": lambda mu: mu,
    "root": lambda mu: np.sqrt(np.maximum(mu, 0)),
    "mixing": lambda mu: mu * (1 - mu),
}


@dataclass
class Effect:
    """How one parameter θ changes a sample.

    lognormal, flat   up^θ; a flat θ has no constraint and lies within ±1
    asymmetric        the factors `up` and `down` at θ = ±1
    shape             the yields `up` and `down` at θ = ±1
    sigma             adds `up` θ events
    mc                a factor 1 + `up` θ on a channel of one bin
    control           a factor θ, with `up` events seen where `up` θ are expected. If 0, one stands for `down`
    free              a factor θ ≥ 0
    scale, resolution a factor up^θ on a peak's position, or on its width
    slope             an exponential's slope
    alpha, n          a factor up^θ on a Crystal Ball's α, or on its n − 1
    coefficient       number `up` of the sample's forms, with the bounds and starts `down`
    choice            which form applies. `up` lists the penalties, which are its row's mean and its part of -ln L
    """

    kind: str
    name: str
    up: float | list | None = None
    down: float | list | None = None


@dataclass
class Sample:
    name: str
    yields: list  # one for each bin, or the total of a peak or an exponential
    effects: list = field(default_factory=list)
    scaling: str = "background"
    peak: tuple | None = None  # a Gaussian's position and width
    slope: float | None = None
    forms: tuple = ()  # names in `shapes.FORMS`
    tail: tuple | None = None  # α and n, which make the peak a Crystal Ball
    skew: float | None = None


@dataclass
class Channel:
    name: str
    observed: list
    samples: list
    edges: list | None = None
    covariance: list | None = None  # of Gaussian measurements


@dataclass
class Parameter:
    constraint: str | None  # gaussian, poisson or none
    nominal: float
    low: float
    high: float
    starts: tuple
    events: float = 0.0  # of a Poisson constraint


def smooth_sign(x):
    x = np.clip(x, -1, 1)
    return x * (15 + x * x * (3 * x * x - 10)) / 8


def polynomial_factor(theta, up, down):
    """HistFactory's code 4: up^θ and down^-θ outside ±1, joined with two derivatives by a polynomial of order 6."""
    k, a, b = np.arange(1, 7), np.log(up), np.log(down)
    conditions = [row for x in (1.0, -1.0) for row in (x**k, k * x ** (k - 1), k * (k - 1) * x ** (k - 2))]
    terms = np.linalg.solve(conditions, [up - 1, up * a, up * a * a, down - 1, -down * b, down * b * b])
    inside = np.polyval([*terms[::-1], 1], theta)
    return np.where(np.abs(theta) < 1, inside, np.exp(np.where(theta > 0, a, -b) * theta))


def card_factor(theta, up, down):
    a, b = np.log(up), -np.log(down)
    return np.exp(theta * ((a + b) / 2 + smooth_sign(2 * theta) * (a - b) / 2))


def morph(theta, nominal, up, down):
    return theta / 2 * ((up - down) + smooth_sign(theta) * (up + down - 2 * nominal))


@dataclass
class Search:
    """Points are arrays (μ, θ₁, θ₂, ...) along their last axis. Measurements have an entry for each θ."""

    kind: str
    channels: list
    format: str = "typed"  # or datacard, or histfactory
    turns: float = 0.0  # if the prediction changes direction as μ grows: the μ at which it is back at the background
    auxdata: dict = field(default_factory=dict, repr=False)  # for a workspace only: the referee's constraints stay at 0

    @property
    def samples(self):
        return [sample for channel in self.channels for sample in channel.samples]

    @cached_property
    def parameters(self):
        found = {}
        for sample in self.samples:
            for effect in sample.effects:
                new = self._parameter(sample, effect)
                if effect.name not in found or len(new.starts) > len(found[effect.name].starts):
                    found[effect.name] = new
        return found

    def _parameter(self, sample, effect):
        if effect.kind == "free":
            return Parameter(None, 1, 0, np.inf if self.format == "typed" else 1000, (1,))
        if effect.kind == "control":
            return Parameter("poisson", 1, 0, np.inf, (1,), effect.up)
        if effect.kind == "flat":
            return Parameter(None, 0, -1, 1, (0,))
        if effect.kind == "slope":
            return Parameter(None, 0, -np.inf, np.inf, (0,))
        if effect.kind == "coefficient":
            return Parameter(None, 0, *effect.down)
        if effect.kind == "choice":  # nothing has a slope in it, so each fit keeps the choice that it starts with
            return Parameter("choice", 0, -np.inf, np.inf, tuple(range(len(effect.up))))
        reach = {"typed": np.inf, "histfactory": 5, "datacard": 4 if effect.kind == "shape" else 7}[self.format]
        starts = (0,)
        if effect.kind in ("asymmetric", "shape"):
            starts = (-2.5, -1.1, -0.55, -0.15, 0.15, 0.55, 1.1, 2.5)
        if effect.kind == "scale":  # less than two widths apart, out to five standard deviations
            position, width = sample.peak
            starts = tuple(np.linspace(-5, 5, 3 + 2 * int(3 * position * np.log(effect.up) / width)))
        return Parameter("gaussian", 0, -reach, reach, starts)

    def each(self, attribute):
        return np.array([getattr(parameter, attribute) for parameter in self.parameters.values()])

    @cached_property
    def gaussian(self):
        return np.array([p.constraint == "gaussian" for p in self.parameters.values()], dtype=bool)

    @cached_property
    def poisson(self):
        return np.array([p.constraint == "poisson" for p in self.parameters.values()], dtype=bool)

    @cached_property
    def penalties(self):
        """For the row of each choice."""
        choices = {effect.name: effect.up for s in self.samples for effect in s.effects if effect.kind == "choice"}
        return {self.bins + list(self.parameters).index(name): np.array(up) for name, up in choices.items()}

    @cached_property
    def counted(self):
        """Which rows are Poisson: the bins, and then one for each θ. The others are Gaussian, with unit variance."""
        bins = [channel.covariance is None for channel in self.channels for _ in channel.observed]
        return np.array([*bins, *self.poisson], dtype=bool)

    @property
    def bins(self):
        return sum(len(channel.observed) for channel in self.channels)

    @property
    def data(self):
        """The observed rows. A parameter without a constraint has a row that is always 0."""
        bins = [_whiten(channel, np.array(channel.observed, dtype=float)) for channel in self.channels]
        return np.concatenate([*bins, self.each("events")])

    def nominal(self, mu):
        mu = np.asarray(mu, dtype=float)[..., None]
        return np.concatenate([mu, np.broadcast_to(self.each("nominal"), (*mu.shape[:-1], len(self.parameters)))], -1)

    def yields(self, channel, points):
        theta = {name: points[..., i + 1, None] for i, name in enumerate(self.parameters)}
        total = np.zeros((*points.shape[:-1], len(channel.observed)))
        for sample in channel.samples:
            factor = SCALINGS[sample.scaling](points[..., :1])
            for effect in sample.effects:
                factor = factor * self._factor(sample, effect, theta[effect.name])
            total += factor * self.template(channel, sample, theta)
        return total

    def expectation(self, points):
        """The mean of every row."""
        bins = [_whiten(channel, self.yields(channel, points)) for channel in self.channels]
        means = np.concatenate([*bins, points[..., 1:] * (self.gaussian + self.each("events"))], -1)
        for row, penalties in self.penalties.items():
            means[..., row] = penalties[np.rint(points[..., 1 + row - self.bins]).astype(int)]
        return means

    def _factor(self, sample, effect, theta):
        match effect.kind:
            case "lognormal" | "flat":
                return np.exp(np.log(effect.up) * theta)
            case "asymmetric":
                return (card_factor if self.format == "datacard" else polynomial_factor)(theta, effect.up, effect.down)
            case "shape" if self.format == "datacard":
                ratios = np.array([sum(effect.up), sum(effect.down)]) / sum(sample.yields)
                return card_factor(theta, *ratios) if np.abs(ratios - 1).max() >= 1e-3 else 1  # as in Combine
            case "mc":
                return 1 + effect.up * theta
            case "free" | "control":
                return theta
        return 1

    def template(self, channel, sample, theta):
        nominal = template = np.array(sample.yields, dtype=float)
        position, width = sample.peak or (None, None)
        (alpha, n), coefficients, choice = sample.tail or (None, None), [], 0
        for effect in sample.effects:
            value = theta[effect.name]
            if effect.kind == "shape":
                ends = [np.array(end) for end in (effect.up, effect.down)]
                if self.format == "datacard":
                    ends = [end * nominal.sum() / end.sum() for end in ends]
                template = template + morph(value, nominal, *ends)
            elif effect.kind == "sigma":
                template = template + value * np.array(effect.up)
            elif effect.kind == "scale":
                position = position * effect.up**value
            elif effect.kind == "resolution":
                width = width * effect.up**value
            elif effect.kind == "slope":  # in bins of equal width, the integrals go as the values at the centres
                shares = np.exp((sample.slope + value) * np.linspace(-0.5, 0.5, len(channel.observed)))
                template = nominal * shares / shares.sum(-1, keepdims=True)
            elif effect.kind == "alpha":
                alpha = alpha * effect.up**value
            elif effect.kind == "n":
                n = 1 + (n - 1) * effect.up**value
            elif effect.kind == "coefficient":
                coefficients.append(value + sample.slope * (effect.up == 0))
            elif effect.kind == "choice":
                choice = np.rint(value)
        if sample.forms:
            forms = map(shapes.FORMS.get, sample.forms)
            each = (form.shares(channel.edges, *coefficients[: len(form.coefficients)]) for form in forms)
            return nominal * sum(np.where(choice == k, shares, 0) for k, shares in enumerate(each))
        if sample.tail:
            return nominal * shapes.crystal_ball(channel.edges, position, width, alpha, n)
        if sample.skew:
            return nominal * shapes.skewed(channel.edges, position, width, sample.skew)
        if sample.peak:
            return nominal * np.diff(ndtr((np.array(channel.edges) - position) / width), axis=-1)
        return template

    def least_template(self, points):
        """The smallest share of its nominal yield that any bin of a morphed sample keeps at these points."""
        theta = {name: points[..., i + 1, None] for i, name in enumerate(self.parameters)}
        least = 1.0
        for channel in self.channels:
            for sample in channel.samples:
                kinds, nominal = {effect.kind for effect in sample.effects}, np.array(sample.yields)
                if channel.covariance is None and kinds & {"shape", "sigma"}:
                    filled = nominal > 0
                    least = min(least, np.min(self.template(channel, sample, theta)[..., filled] / nominal[filled]))
        return least

    def nll(self, mean, data):
        """-ln L above that of a perfect description."""
        with np.errstate(all="ignore"):
            counts = mean - data + data * np.log(np.maximum(data, 1e-100) / np.maximum(mean, 1e-100))
            terms = np.where(self.counted, np.where(mean < 0, np.inf, counts), (mean - data) ** 2 / 2)
        for row in self.penalties:
            terms[..., row] = mean[..., row]
        total = terms.sum(-1)
        return np.where(np.isnan(total), np.inf, total)

    def table_of_nll(self, means, outcomes):
        """-ln L of each outcome (rows) under each mean (columns), up to a constant for each outcome."""
        natural = np.where(self.counted, np.log(np.maximum(means, 1e-100)), means)
        return np.where(self.counted, means, means**2 / 2).sum(-1) - outcomes @ natural.T


def _whiten(channel, values):
    if channel.covariance is None:
        return values
    return values @ np.linalg.inv(np.linalg.cholesky(channel.covariance)).T
