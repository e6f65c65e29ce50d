"""What the default CLs limit must do whatever the model. Each check returns a search, and a fault in words or None."""

from dataclasses import replace

import numpy as np

import limitscan
from referee import generators
from referee.formats import model_of
from referee.generators import tidy
from referee.questions import without_toys
from referee.search import Channel, Effect, Sample, Search

SYMMETRIC = ("lognormal", "sigma", "shape", "mc", "control", "free")


def _limit(search):
    return limitscan.cls_limit(model_of(search))


def _noise(*errors):
    return 4 * np.hypot.reduce(errors)


def _uncertain(search, form, size, on_signal=False):
    """The search with a relative uncertainty of this size, typed in one of the symmetric forms."""
    channel, others = search.channels[0], []
    sample = channel.samples[0 if on_signal else 1]
    yields, events = np.array(sample.yields), round(size**-2)
    effect = {
        "lognormal": Effect("lognormal", "u", 1 + size),
        "sigma": Effect("sigma", "u", (yields * size).tolist()),
        "shape": Effect("shape", "u", (yields * (1 + size)).tolist(), (yields * (1 - size)).tolist()),
        "mc": Effect("mc", "u", size),
        "control": Effect("control", "u", events),
        "free": Effect("free", "u"),
    }[form]
    if form == "free":
        others = [Channel("cr", [events], [Sample("bkg", [float(events)], [effect])])]
    samples = [replace(s, effects=[*s.effects, effect]) if s is sample else s for s in channel.samples]
    return Search(f"{form} on {sample.name}", [replace(channel, samples=samples), *others])


def _counts(rng, bins, most):
    background = np.exp(rng.uniform(np.log(0.01), np.log(most), bins))
    samples = [Sample("sig", tidy(rng.uniform(0.2, 1, bins)), scaling="signal"), Sample("bkg", tidy(background))]
    return Search("known_counts", [Channel("sr", rng.poisson(background + rng.choice([0, 1])).tolist(), samples)])


def unrelated_channel(seed):
    """A channel that shares nothing with the signal changes nothing."""
    search, rng = generators.make(seed, small=True), np.random.default_rng(seed)
    events = tidy(10 ** rng.uniform(0, 3))
    effect = [Effect("lognormal", "top", 1.3), Effect("free", "top")][seed % 2]
    other = Channel("other", [int(rng.poisson(events)) + 1], [Sample("top", [events], [effect])])
    both = replace(search, channels=[*search.channels, other])
    first, second = _limit(search), _limit(both)
    agree = (
        abs(first.observed - second.observed)
        <= _noise(first.observed_error, second.observed_error) + 1e-3 * first.observed
    )
    return both, None if agree else f"{second.observed:.4g} for {first.observed:.4g}"


def vanishing_uncertainty(seed):
    """With an uncertainty of 0.1%, however it is typed, the observed and the median limit are the exact ones."""
    rng, form = np.random.default_rng(seed), SYMMETRIC[seed % len(SYMMETRIC)]
    known = _counts(rng, 1 if form in ("mc", "control") else rng.integers(1, 3), 8)
    search = _uncertain(known, form, 0.001, on_signal=rng.random() < 0.3)
    limit, exact = _limit(search), without_toys(known, 1)[0]["answers"]
    if abs(limit.observed - exact["observed"][0]) > _noise(limit.observed_error) + 0.01 * limit.observed:
        return search, f"observed {limit.observed:.4g} for {exact['observed'][0]:.4g}"
    low, high = limitscan.cls_limit(model_of(known), bands=[0.05, 1]).expected[1:4:2]  # both sides of a step
    if abs(limit.expected[2] - np.clip(limit.expected[2], low, high)) > _noise(limit.expected_error) + 0.01 * high:
        return search, f"median {limit.expected[2]:.4g} for {low:.4g} to {high:.4g}"
    return search, None


def no_gain_from_uncertainty(seed):
    """For one count, a symmetric uncertainty never improves the observed limit."""
    rng, form = np.random.default_rng(seed), SYMMETRIC[seed % len(SYMMETRIC)]
    known = _counts(rng, 1, 30)
    size = np.exp(rng.uniform(np.log(0.01), np.log(0.2 if form in ("sigma", "shape", "mc") else 0.7)))
    search = _uncertain(known, form, tidy(size), on_signal=size < 0.3 and rng.random() < 0.3)
    limit, exact = _limit(search), _limit(known).observed
    holds = limit.observed >= 0.995 * exact - _noise(limit.observed_error)
    return search, None if holds else f"{limit.observed:.4g}, below {exact:.4g}"


def no_event(seed):
    """Without an event, no limit is below -ln 0.05 signal events."""
    rng = np.random.default_rng(seed)
    search = _counts(rng, rng.integers(1, 4), 4)
    search.channels[0].observed = [0] * search.bins
    search.channels[0].samples[0].effects += [Effect("lognormal", "eff", tidy(1 + rng.uniform(0, 0.3)))] * (seed % 2)
    form = rng.choice([form for form in SYMMETRIC if search.bins == 1 or form not in ("mc", "control")])
    search = _uncertain(search, str(form), tidy(rng.uniform(0.02, 0.8)))
    limit, events = _limit(search), sum(search.samples[0].yields)
    holds = limit.observed * events >= 0.999 * -np.log(0.05)
    return search, None if holds else f"{limit.observed * events:.4g} events"


CHECKS = (unrelated_channel, vanishing_uncertainty, no_gain_from_uncertainty, no_event)
