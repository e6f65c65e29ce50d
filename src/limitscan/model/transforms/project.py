"""A model for another luminosity."""

from functools import lru_cache
from math import sqrt

from msgspec.structs import replace

from limitscan.model.spec import Channel, Model, Sample
from limitscan.model.transforms.rename import REMEMBERED_SAMPLES


@lru_cache(REMEMBERED_SAMPLES)
def _scaled_sample(sample: Sample, factor: float) -> Sample:
    morphs = sample.morphs
    if morphs and sample.link != "log":
        morphs = replace(morphs, slope=morphs.slope * factor, bend=morphs.bend * factor)
    return replace(sample, yields=sample.yields * factor, morphs=morphs)


def project(model: Model, factor: float) -> Model:
    """Return the model for `factor` times the luminosity, for which there are no data.

    Systematic and simulation uncertainties keep their relative size. A Gaussian measurement's width grows as a
    count's does.
    """

    def projected(channel: Channel) -> Channel:
        return replace(
            channel,
            observed=None,
            samples=tuple(_scaled_sample(sample, factor) for sample in channel.samples),
            per_bin=tuple(p if p.errors is None else replace(p, errors=p.errors * factor) for p in channel.per_bin),
            sigmas=None if channel.sigmas is None else channel.sigmas * sqrt(factor),
        )

    return replace(model, channels=tuple(map(projected, model.channels)))
