"""Awkward small searches, made up from a seed.

Morphed samples change by at most 15% for one standard deviation, so that no fit that matters takes one to zero.
"""

from dataclasses import replace

import numpy as np

from referee.formats import formats_of
from referee.formulae import unit_of_mu
from referee.search import Channel, Effect, Sample, Search
from referee.shapes import FORMS


def tidy(values):
    """Plain floats with five digits, as one would type them."""
    return float(f"{values:.5g}") if np.ndim(values) == 0 else [tidy(value) for value in values]


class Maker:
    """Each public method makes one kind of search, without data. `small` ones suit the sums that stand in for toys."""

    def __init__(self, rng, small):
        self.rng, self.small = rng, small

    def _between(self, low, high, size=None):
        return np.exp(self.rng.uniform(np.log(low), np.log(high), size))

    def _maybe(self, probability, *things):
        return list(things) if self.rng.random() < probability else []

    def _lognormal(self, name, largest=0.4):
        return Effect("lognormal", name, round(1 + self._between(0.01, largest), 3))

    def _region(self, events=None, bins=None):
        """A channel, its signal and its background."""
        bins = bins or self.rng.integers(1, 4 if self.small else 6)
        events = events or ((0.2, 40) if self.small else (2, 2000))
        background = Sample("bkg", tidy(self._between(*events) * self._between(0.2, 1, bins)))
        size = self._between(0.3, 5) * np.sqrt(1 + np.mean(background.yields))
        signal = Sample("sig", tidy(size * self._between(0.05, 1, bins)), scaling="signal")
        return Channel("sr", [0] * bins, [signal, background]), signal, background

    def _shape(self, name, sample, sides):
        """`sides` is -1 for opposite variations, 1 for both on one side, and 0 for equal ones."""
        yields = np.array(sample.yields)
        up = self.rng.uniform(-1, 1, len(yields)) * self._between(0.03, 0.15)
        down = sides * up * self.rng.uniform(0.3, 1, len(yields)) if sides else up
        return Effect("shape", name, tidy(yields * (1 + up)), tidy(yields * (1 + down)))

    def _usual(self, signal, background, probability=0.5):
        background.effects += self._maybe(probability, self._lognormal("norm"))
        signal.effects += self._maybe(probability, self._lognormal("eff", 0.3))

    def plain(self):
        channel, signal, background = self._region()
        background.effects.append(self._lognormal("norm", 0.6))
        signal.effects += self._maybe(0.5, self._lognormal(str(self.rng.choice(["eff", "norm"])), 0.3))
        if not self.small:
            background.effects += self._maybe(0.5, self._shape("tilt", background, -1))
        return [channel]

    def one_sided(self, sides=1):
        channel, signal, background = self._region((3, 300) if self.small else (10, 5000))
        for name in ["jer", *self._maybe(0 if self.small else 0.4, "jes")]:
            sample = signal if self.rng.random() < 0.15 else background
            if self.rng.random() < 0.65:
                sample.effects.append(self._shape(name, sample, sides))
            else:
                up = self.rng.choice([-1, 1]) * self._between(0.03, 0.25)
                down = up * self.rng.uniform(0.2, 1) if sides else up
                sample.effects.append(Effect("asymmetric", name, round(1 + up, 3), round(1 + down, 3)))
        background.effects += self._maybe(0.3, self._lognormal("norm", 0.1))
        return [channel]

    def equal_variations(self):
        return self.one_sided(sides=0)

    def flat(self):
        channel, signal, background = self._region()
        sample = signal if self.rng.random() < 0.2 else background
        sample.effects.append(Effect("flat", "flat", round(1 + self._between(0.03, 1), 3)))
        self._usual(signal, background, 0.15 if self.small else 0.3)
        return [channel]

    def free(self):
        channel, signal, background = self._region(bins=self.rng.integers(1, 3) if self.small else None)
        background.effects.append(Effect("free", "k"))
        control = Channel("cr", [0], [Sample("bkg", [tidy(self._between(3, 500))], [Effect("free", "k")])])
        self._usual(signal, background, 0.25)
        return [channel, *self._maybe(1 if self.small else 0.6, control)]

    def degenerate(self):
        """Two parameters that do the same, a signal with the shape of a free background, or a free signal."""
        channel, signal, background = self._region((20, 2000))
        match self.rng.integers(4):
            case 0:
                background.effects += [Effect("free", "k"), Effect("free", "k2")]
            case 1:
                background.effects += [Effect("free", "k"), self._lognormal("norm")]
            case 2:
                twin = Sample("twin", tidy(np.array(signal.yields) * self._between(0.5, 5)), [Effect("free", "k")])
                channel.samples.append(twin)
            case 3:
                signal.effects.append(Effect("free", "k"))
                background.effects.append(self._lognormal("norm"))
        return [channel]

    def control_counts(self):
        channels = []
        for i in range(self.rng.integers(1, 3 if self.small else 4)):
            channel, _, background = self._region((0.2, 30), bins=1)
            if self.rng.random() < 0.7:
                background.effects.append(Effect("control", f"side{i}", int(self._between(1, 60))))
            else:
                background.effects.append(Effect("mc", f"mc{i}", tidy(self._between(0.03, 0.15))))
            channels.append(replace(channel, name=f"sr{i}x"))
        return channels

    def additive(self):
        channel, signal, background = self._region()
        for sample in (background, *self._maybe(0.4, signal)):
            size = tidy(np.array(sample.yields) * self._between(0.02, 0.15))
            sample.effects.append(Effect("sigma", f"on_{sample.name}", size))
        return [channel]

    def tiny_bins(self):
        channel, signal, background = self._region((0.5, 50), bins=self.rng.integers(2, 4 if self.small else 6))
        background.yields[0] = tidy(self.rng.choice([0, 1e-9, 1e-6, 1e-3, 0.02]))
        signal.yields[-1] *= float(self.rng.choice([0, 1e-6, 1]))
        background.effects.append(self._lognormal("norm"))
        signal.effects += self._maybe(0.4, self._lognormal("eff", 0.3))
        return [channel]

    def no_events(self):
        channel, signal, background = self._region((0.01, 4))
        background.effects.append(self._lognormal("norm", 0.9))
        signal.effects += self._maybe(0.5, self._lognormal("eff", 0.3))
        return [channel]

    def large_counts(self):
        channel, signal, background = self._region((300, 3000) if self.small else (1e4, 1e8))
        background.effects.append(self._lognormal("norm", 0.1))
        signal.effects += self._maybe(0.5, self._lognormal("eff", 0.2))
        if not self.small:
            signal.yields = tidy(np.array(signal.yields) * self._between(1e-4, 1e3))
        return [channel]

    def _spectrum(self, width, effects):
        bins = int(self.rng.integers(8, 11) if self.small else self.rng.integers(10, 21))
        position = tidy(100 + bins * self.rng.uniform(0.35, 0.65))
        level = self._between(0.5, 50) if self.small else self._between(5, 1000)
        signal = Sample("sig", [tidy(3 * level**0.5)], effects, "signal", peak=(position, tidy(width)))
        if self.rng.random() < 0.3 and not self.small:
            free = [Effect("free", "total"), Effect("slope", "slope")]
            background = Sample("bkg", [tidy(level * bins)], free, slope=-self.rng.uniform(0, 2))
        else:
            background = Sample("bkg", [tidy(level)] * bins, self._maybe(0.4, self._lognormal("norm", 0.1)))
        return [Channel("sr", [0] * bins, [signal, background], edges=list(range(100, 101 + bins)))]

    def movable_peak(self):
        width = self._between(0.5, 1.5)
        return self._spectrum(width, [Effect("scale", "scale", round(1 + self._between(0.3, 2) * width / 108, 4))])

    def narrow_peak(self):
        resolution = Effect("resolution", "resolution", round(1 + self._between(0.05, 0.3), 2))
        return self._spectrum(self._between(0.05, 0.7), self._maybe(0.4, resolution))

    def _on_function(self, forms, name="sr", level=(20, 3000), movable=0.3, **line):
        """A peak on a free function, or on an envelope of several. The data follow the first."""
        bins, width, level = int(self.rng.integers(14, 25)), self._between(0.6, 1.5), self._between(*level)
        scale = Effect("scale", "scale", round(1 + self._between(0.1, 1) * width / 108, 4))
        peak = (tidy(100 + bins * self.rng.uniform(0.4, 0.65)), tidy(width))
        signal = Sample("sig", [tidy(3 * level**0.5)], self._maybe(movable, scale), "signal", peak, **line)
        longest = max((FORMS[form].coefficients for form in forms), key=len)
        effects = [Effect("free", f"total_{name}")]
        effects += [Effect("coefficient", f"c{k}_{name}", k, bounds) for k, bounds in enumerate(longest)]
        if len(forms) > 1:
            effects.append(Effect("choice", f"form_{name}", [(1 + len(FORMS[f].coefficients)) / 2 for f in forms]))
        background = Sample("bkg", [tidy(level * bins)], effects, slope=-self.rng.uniform(0.2, 1.5), forms=tuple(forms))
        return Channel(name, [0] * bins, [signal, background], edges=list(range(100, 101 + bins)))

    def _families(self, count):
        return self.rng.permutation(["exponential", "power law", "line", "parabola", "bell"])[:count].tolist()

    def envelope(self):
        return [self._on_function(self._families(self.rng.integers(2, 5)))]

    def two_envelopes(self):
        channels = [self._on_function(self._families(2), name, movable=0) for name in ("sr", "other")]
        efficiency = self._maybe(0.5, self._lognormal("eff", 0.3))
        for channel in channels:
            channel.samples[0].effects += efficiency
        return channels

    def formula(self):
        return [self._on_function(["turn-on"])]

    def sum_of_functions(self):
        return [self._on_function(["sum"], level=(300, 10000))]

    def floating_tail(self):
        channel = self._on_function(["exponential"], tail=(tidy(self._between(0.5, 2)), tidy(self._between(2, 8))))
        kinds = ["alpha", *self._maybe(0.5, "n")]
        channel.samples[0].effects += [Effect(kind, kind, round(1 + self._between(0.1, 0.6), 2)) for kind in kinds]
        return [channel]

    def formula_peak(self):
        return [self._on_function(self._families(1), movable=0.8, skew=tidy(self.rng.uniform(-2, 2)))]

    def interference(self, sign=-1):
        channel, signal, background = self._region((100, 5000), bins=self.rng.integers(1, 4))
        share = self._between(0.03, 0.5) * self.rng.uniform(0.7, 1, len(signal.yields))
        yields = sign * 2 * share * np.sqrt(np.multiply(signal.yields, background.yields))
        channel.samples.append(Sample("int", tidy(yields), scaling="root"))
        background.effects += self._maybe(0.7, self._lognormal("norm", 0.05))
        return [channel]

    def square_root(self):
        return self.interference(sign=1)

    def mixing(self):
        channel, signal, background = self._region((100, 5000), bins=self.rng.integers(1, 4))
        signal.scaling, signal.yields = "mixing", tidy(np.array(signal.yields) * self._between(3, 20))
        background.effects += self._maybe(0.7, self._lognormal("norm", 0.05))
        return [channel]

    def gaussian(self):
        channel, signal, background = self._region((5, 100))
        bins = len(signal.yields)
        signal.yields = tidy(np.array(signal.yields) * self.rng.choice([1, 1, -1], bins))
        sigma, correlation = self._between(1, 10, bins), self.rng.uniform(-0.2, 0.8)
        channel.covariance = tidy(np.outer(sigma, sigma) * (correlation + (1 - correlation) * np.eye(bins)))
        self._usual(signal, background)
        return [channel]

    def known_count(self):
        channel, _, background = self._region((0.05, 60), bins=1)
        background.yields[0] *= self.rng.random() > 0.1
        return [channel]

    def known_bins(self):
        bins = self.rng.integers(2, 4)
        channel, signal, background = self._region((0.1, 8 if bins == 2 else 1.5), bins)
        if self.rng.random() < 0.25:  # equal ratios, and so many ties
            signal.yields = [2 * events for events in background.yields]
        return [channel]

    def two_signals(self):
        known = self.rng.random() < 0.4
        channel, signal, background = self._region((0.3, 4) if known else None, self.rng.integers(2, 4))
        channel.samples.append(replace(signal, name="other", yields=signal.yields[::-1], effects=[]))
        if not known:
            background.effects += [self._lognormal("norm"), *self._maybe(0.5, self._shape("jer", background, 1))]
        return [channel]


FORMULAE = (
    *("plain", "one_sided", "equal_variations", "flat", "free", "degenerate", "control_counts", "additive"),
    *("tiny_bins", "no_events", "large_counts", "movable_peak", "narrow_peak", "interference", "square_root"),
    *("mixing", "gaussian", "known_count", "known_bins", "two_signals"),
)
SHAPES = ("envelope", "two_envelopes", "formula", "sum_of_functions", "floating_tail", "formula_peak")
TOYS = (
    *("plain", "one_sided", "equal_variations", "flat", "free", "control_counts", "additive", "tiny_bins"),
    *("no_events", "large_counts", "gaussian", "movable_peak", "narrow_peak"),
)


def make(seed, small=False, kinds=None):
    """Return the search of a seed. Its data hold a deficit, an excess or neither, at shifted nuisance parameters."""
    rng, kinds = np.random.default_rng([seed, small]), kinds or (TOYS if small else FORMULAE)
    kind = kinds[seed % len(kinds)]
    search = Search(kind, getattr(Maker(rng, small), kind)())
    search = replace(search, format="typed" if kind == "two_signals" else str(rng.choice(formats_of(search))))
    total = {sample.scaling: sum(sample.yields) for sample in search.channels[0].samples}
    if kind in ("interference", "mixing"):
        search.turns = 1.0 if kind == "mixing" else (total["root"] / total["signal"]) ** 2

    excess = rng.choice([-1, 0, 1]) * rng.uniform(0.5, 2 if small else 4)
    truth = search.nominal(excess * unit_of_mu(search))
    if search.turns:
        truth[0] = rng.choice([0, 0, rng.uniform(0, 1.05)]) * search.turns
    elif excess > 0 and not small:
        truth[0] *= rng.choice([1, 2])
    truth[1:] += search.gaussian * np.clip(rng.normal(0, 1 if small else 1.3, len(truth) - 1), -2.5, 2.5)
    for channel in search.channels:
        mean = search.yields(channel, truth)
        if channel.covariance:
            channel.observed = tidy(mean + np.linalg.cholesky(channel.covariance) @ rng.normal(size=len(mean)))
        elif kind != "no_events":
            possible = (search.yields(channel, search.nominal(0)) > 0) | (kind == "known_count")
            channel.observed = (possible * rng.poisson(np.maximum(mean, 0))).tolist()
    return search


def only_signal(search, name):
    """The search without its other signals."""
    channels = [
        replace(channel, samples=[s for s in channel.samples if s.scaling == "background" or s.name == name])
        for channel in search.channels
    ]
    return replace(search, channels=channels)
