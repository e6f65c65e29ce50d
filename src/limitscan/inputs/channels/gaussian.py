"""Channels of Gaussian measurements, independent or with a covariance matrix."""

from typing import Self

import numpy as np
from msgspec.structs import replace
from pydantic import model_validator

from limitscan.config.channels import TypedSettings
from limitscan.config.matrices import Matrix
from limitscan.config.values import Value
from limitscan.errors import InputError
from limitscan.inputs.channels.counts.reader import TypedReader
from limitscan.inputs.files.matrices import read_covariance
from limitscan.inputs.points.grid import Point
from limitscan.inputs.values import bind_absolute
from limitscan.model.reproducible import cholesky, dot, triangular_inverse
from limitscan.model.rows import split_by_bin
from limitscan.model.spec import Array, Channel, Model, Sample

_SINGULAR = 1e-10  # the least variance of a combination of measurements, each in units of its σ


class GaussianSettings(TypedSettings):
    """Measurements with `sigma`, with `sigma` and `correlation`, or with `covariance`."""

    sigma: Value | None = None
    correlation: Matrix | None = None
    covariance: Matrix | None = None

    @model_validator(mode="after")
    def _has_samples(self) -> Self:
        if not (self.backgrounds or self.signal or self.signals):
            raise ValueError("signal is missing. Give what μ = 1 adds to each measurement")
        if (self.sigma is None) == (self.covariance is None) or (self.covariance and self.correlation):
            raise ValueError("give sigma, sigma and correlation, or covariance")
        return self


def _mixed(sample: Sample, mixing: Array) -> list[Sample]:
    """Return the samples that add up to `mixing` times a sample."""
    morphs = sample.morphs
    if not morphs:
        return [replace(sample, yields=dot(mixing, sample.yields))]
    if sample.link != "log":
        morphs = replace(morphs, slope=dot(mixing, morphs.slope.T).T, bend=dot(mixing, morphs.bend.T).T)
        return [replace(sample, yields=dot(mixing, sample.yields), morphs=morphs)]
    # A factor on one bin acts on that bin's share of every row.
    return [
        replace(
            part, yields=mixing[:, k] * part.yields[k], morphs=replace(morphs, slope=morphs.slope[:, [k] * len(mixing)])
        )
        for k, part in enumerate(split_by_bin(sample))
    ]


class Reader(TypedReader[GaussianSettings]):
    Settings = GaussianSettings

    def prepare(self) -> None:
        super().prepare()
        settings, where = self.settings, self.where
        self.sigma = settings.sigma and bind_absolute(settings.sigma, f"{where}.sigma", self.context)
        self.key = f"{where}.{'covariance' if settings.covariance else 'correlation'}"
        self.whitening: Array | None = None
        if matrix := settings.covariance or settings.correlation:
            self.sigmas, correlation = read_covariance(matrix, self.key, self.context)
            if settings.correlation and not np.allclose(self.sigmas, 1, atol=1e-3):
                raise InputError(f"{self.key}: its diagonal must be 1. Or is it a covariance?")
            if np.linalg.eigvalsh(correlation)[0] < _SINGULAR:
                raise InputError(
                    f"{self.key}: some combination of the measurements has no variance. Leave out one that the others "
                    "determine, such as the last bin of a normalised distribution."
                )
            self.whitening = triangular_inverse(cholesky(correlation)).T.copy()

    def model(self, point: Point) -> Model:
        model = super().model(point)
        (channel,) = model.channels
        # A measurement may be negative, so nothing stops a yield at 0.
        samples = tuple(replace(s, link="linear") if s.link == "clipped" else s for s in channel.samples)
        channel = replace(channel, samples=samples, sigmas=self._sigmas(point, channel.n_bins))
        return replace(model, channels=(self._independent(channel),))

    def _sigmas(self, point: Point, n_bins: int) -> Array:
        if self.whitening is not None and len(self.whitening) != n_bins:
            raise InputError(f"{self.key} has {len(self.whitening)} rows, but there are {n_bins} measurements.")
        if not self.sigma:
            return self.sigmas
        sigmas = self.sigma.at(point)
        if len(sigmas) not in (1, n_bins):
            raise self.sigma.error(point, f" has {len(sigmas)} numbers, but there are {n_bins} measurements.")
        if sigmas.min() <= 0:
            raise self.sigma.error(point, " must be above 0.")
        return np.resize(sigmas, n_bins)

    def _independent(self, channel: Channel) -> Channel:
        """Return the channel with each measurement less what the earlier ones predict of it, scaled back to its σ."""
        if self.whitening is None or channel.sigmas is None:
            return channel
        if channel.per_bin:
            raise InputError(
                f"{self.key} cannot go with mc_errors or control_events by bin. Add them to the matrix, or give them "
                "as a sample's covariance. For a ROOT histogram, write mc_errors: false."
            )
        if any(sample.shape for sample in channel.samples):
            raise InputError(f"{self.key} cannot go with anchors or interpolation. Give up and down at ±1σ.")
        mixing = self.whitening * np.outer(channel.sigmas, 1 / channel.sigmas)
        return replace(
            channel,
            observed=None if channel.observed is None else dot(mixing, channel.observed),
            samples=tuple(part for sample in channel.samples for part in _mixed(sample, mixing)),
        )
