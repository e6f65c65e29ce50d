"""Other experiments like a given search: repeated at a true signal, or with more luminosity."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from referee.generators import tidy
from referee.search import Channel, Effect, Sample, Search


def small_control_counts():
    """Forty bins, each with 0.3 background events that are known from a control count of about three."""
    channels = []
    for i in range(40):
        samples = [Sample("sig", [0.025], scaling="signal"), Sample("bkg", [0.3], [Effect("control", f"side{i}", 3)])]
        channels.append(Channel(f"sr{i}", [0], samples))
    return Search("small_control_counts", channels)


def _multiply(sample, factor):
    sample.yields = tidy(np.multiply(sample.yields, factor))
    for effect in sample.effects:
        if effect.kind in ("shape", "sigma"):
            effect.up, effect.down = (end and tidy(np.multiply(end, factor)) for end in (effect.up, effect.down))


def repeated(search, mu, rng):
    """Return the search as someone would write it down after new data and new auxiliary measurements.

    The nominal nuisance parameters are the true ones. An asymmetric variation cannot be typed about another centre, so
    such a search becomes a workspace with `auxdata`.
    """
    truth, new = search.nominal(mu), deepcopy(search.channels)
    for channel in new:
        mean = search.yields(channel, truth)
        if channel.covariance:
            channel.observed = tidy(mean + np.linalg.cholesky(channel.covariance) @ rng.normal(size=len(mean)))
        else:
            channel.observed = rng.poisson(mean).tolist()
    measured = {
        name: rng.normal() if parameter.constraint == "gaussian" else int(rng.poisson(parameter.events))
        for name, parameter in search.parameters.items()
        if parameter.constraint
    }
    kinds = {effect.kind for sample in search.samples for effect in sample.effects}
    if kinds & {"shape", "asymmetric"}:
        return replace(search, channels=new, format="histfactory", auxdata=measured)
    for sample in (sample for channel in new for sample in channel.samples):
        for effect in sample.effects:
            _recentre(sample, effect, measured.get(effect.name))
    return replace(search, channels=new, format="datacard" if "flat" in kinds else "typed")


def _recentre(sample, effect, measured):
    match effect.kind:
        case "lognormal":
            _multiply(sample, effect.up**measured)
        case "sigma":
            sample.yields = tidy(np.add(sample.yields, measured * np.array(effect.up)))
        case "mc":
            _multiply(sample, 1 + effect.up * measured)
            effect.up /= 1 + effect.up * measured
        case "control":
            transfer = sample.yields[0] / effect.up
            sample.yields, effect.up, effect.down = [transfer * measured], measured, transfer
        case "scale":
            sample.peak = (sample.peak[0] * effect.up**measured, sample.peak[1])
        case "resolution":
            sample.peak = (sample.peak[0], sample.peak[1] * effect.up**measured)


def with_luminosity(search, factor, deviations):
    """Return the search with that many times its background, and data so many Poisson deviations from it."""
    search = replace(search, channels=deepcopy(search.channels))
    for sample in search.samples:
        _multiply(sample, factor if sample.scaling == "background" else factor**0.5)
    deviations = iter(deviations)
    for channel in search.channels:
        means = search.yields(channel, search.nominal(0))
        channel.observed = [max(0, round(mean + next(deviations) * mean**0.5)) for mean in means]
    return search
