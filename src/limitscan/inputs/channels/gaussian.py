"""Channels of Gaussian measurements, independent or with a covariance matrix."""

from typing import Self, cast

import numpy as np
from msgspec.structs import replace
from pydantic import PositiveInt, model_validator

from limitscan.config.base import Names, Section
from limitscan.config.channels import TypedSettings
from limitscan.config.matrices import Matrix
from limitscan.config.values import Value
from limitscan.errors import InputError, located
from limitscan.inputs.channels.counts.reader import TypedReader
from limitscan.inputs.files.matrices import independent_shifts, read_covariance
from limitscan.inputs.points.grid import Point
from limitscan.inputs.values import bind_absolute
from limitscan.model.reproducible import cholesky, dot, triangular_inverse
from limitscan.model.rows import split_by_bin
from limitscan.model.spec import Array, Channel, Model, Sample
from limitscan.model.transforms.predicted_covariance import predicted_terms, with_terms
from limitscan.words import suggestion

_SINGULAR = 1e-10  # the least variance of a combination of measurements, each in units of its σ
_FIXED_SHARE = 1e-4  # of the backgrounds' covariance, which stands in for a fixed part where there is none
_MOST_PREDICTED = 150  # bins: a determinant costs their cube


class Fractional(Section):
    """A covariance relative to the prediction, as neutrino experiments publish it."""

    matrix: Matrix
    """The matrix. Each element is multiplied by the predictions of its two bins."""
    blocks: dict[str, PositiveInt] = {}
    """If its rows are for single samples: their names in order, each with its number of rows. By default the rows
    are for the total in each bin."""
    poisson: Names = ()
    """The samples whose yields are added to the variances, as their statistical error."""


class GaussianSettings(TypedSettings):
    """Measurements with Gaussian errors. Values and yields may be negative."""

    sigma: Value | None = None
    """The standard deviation of each measurement."""
    correlation: Matrix | None = None
    """The correlation matrix that goes with `sigma`. By default the measurements are independent."""
    covariance: Matrix | None = None
    """The covariance matrix, in place of `sigma` and `correlation`."""
    fractional_covariance: Fractional | None = None
    """A covariance that changes with the prediction."""

    @model_validator(mode="after")
    def _has_samples(self) -> Self:
        if not (self.backgrounds or self.signal or self.signals):
            raise ValueError("signal is missing. Give what μ = 1 adds to each measurement")
        has_errors = self.sigma or self.covariance or self.fractional_covariance
        if not has_errors or (self.sigma and self.covariance) or (self.correlation and not self.sigma):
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


def _whitening(correlation: Array, where: str) -> Array:
    if not np.isfinite(correlation).all() or np.linalg.eigvalsh(correlation)[0] < _SINGULAR:
        raise InputError(
            f"{where}: some combination of the measurements has no variance. Leave out one that the others "
            "determine, such as the last bin of a normalised distribution."
        )
    return triangular_inverse(cholesky(correlation)).T.copy()


def _shifts_by_process(channel: Channel, given: Fractional, shifts: Array) -> dict[str, Array]:
    """Return each process's part of the shifts, which are by parameter and row of the fractional matrix."""
    names, size = [sample.name for sample in channel.samples], channel.n_bins
    for name in (*given.blocks, *given.poisson):
        if name not in names:
            raise InputError(f"there is no sample {name}. {suggestion(name, names)}")
    if size > _MOST_PREDICTED:
        raise InputError(f"it takes up to {_MOST_PREDICTED} bins, not {size:,}. Merge bins, or give a covariance.")
    if (wanted := sum(given.blocks.values()) or size) != shifts.shape[1] or max(
        given.blocks.values(), default=0
    ) > size:
        raise InputError(f"the matrix has {shifts.shape[1]} rows, for {wanted} bins. A block has at most {size}.")
    if not given.blocks:
        return dict.fromkeys(names, shifts)
    blocks = np.hsplit(shifts, np.cumsum(list(given.blocks.values()))[:-1])
    return {
        name: np.pad(own, ((0, 0), (0, size - own.shape[1]))) for name, own in zip(given.blocks, blocks, strict=True)
    }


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
            self.whitening = _whitening(correlation, self.key)
        if fractional := settings.fractional_covariance:
            matrix_key = f"{where}.fractional_covariance.matrix"
            self.relative_shifts = independent_shifts(*read_covariance(fractional.matrix, matrix_key, self.context))

    def model(self, point: Point) -> Model:
        model = super().model(point)
        (channel,) = model.channels
        # A measurement may be negative, so nothing stops a yield at 0.
        samples = tuple(replace(s, link="linear") if s.link == "clipped" else s for s in channel.samples)
        has_fixed_part = self.sigma or self.whitening is not None
        sigmas = self._sigmas(point, channel.n_bins) if has_fixed_part else np.zeros(channel.n_bins)
        return replace(model, channels=(replace(channel, samples=samples, sigmas=sigmas),))

    def completed(self, model: Model) -> Model:
        """Return the model with independent measurements, and with the covariance that follows its prediction."""
        (channel,), whitening = model.channels, self.whitening
        assert channel.sigmas is not None
        if not (given := self.settings.fractional_covariance):
            return model if whitening is None else self._independent(model, channel.sigmas, whitening)[0]
        where, sigmas, size = f"{self.where}.fractional_covariance", channel.sigmas, channel.n_bins
        with located(where):
            shifts = _shifts_by_process(channel, given, self.relative_shifts)
        moved, covariance, names = predicted_terms(channel, shifts, given.poisson)
        if not sigmas.any():
            nominal = (Sample(s.name, s.yields * (not s.is_signal)) for s in channel.samples)
            of_backgrounds = predicted_terms(replace(channel, samples=tuple(nominal)), shifts, given.poisson)[1].value
            fixed = _FIXED_SHARE * np.reshape(cast(Array, of_backgrounds), (size, size))
            with np.errstate(all="ignore"):
                sigmas = np.sqrt(fixed.diagonal())
                whitening = _whitening(fixed / np.outer(sigmas, sigmas), f"{where}, without the signal")
        whitening = np.eye(size) if whitening is None else whitening
        root = triangular_inverse(whitening.T) * sigmas
        model, mixing = self._independent(model, sigmas, whitening)
        return with_terms(model, moved, covariance + dot(root.T, root).ravel(), names, mixing)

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

    def _independent(self, model: Model, sigmas: Array, whitening: Array) -> tuple[Model, Array]:
        """Return the model with each measurement less what the earlier ones predict of it, and the matrix for that."""
        (channel,) = model.channels
        if channel.per_bin:
            raise InputError(
                f"{self.key} cannot go with mc_errors or control_events by bin. Add them to the matrix, or give them "
                "as a sample's covariance. For a ROOT histogram, write mc_errors: false."
            )
        if any(sample.shape for sample in channel.samples):
            raise InputError(f"{self.key} cannot go with anchors or interpolation. Give up and down at ±1σ.")
        mixing = whitening * np.outer(sigmas, 1 / sigmas)
        channel = replace(
            channel,
            sigmas=sigmas,
            observed=None if channel.observed is None else dot(mixing, channel.observed),
            samples=tuple(part for sample in channel.samples for part in _mixed(sample, mixing)),
        )
        return replace(model, channels=(channel,)), mixing
