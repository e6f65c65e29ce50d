"""One combination's limits by one method, and how far each point is from being excluded."""

from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from limitscan.outputs.presentation import PerPoint
from limitscan.outputs.results import Results, column
from limitscan.results import EXPECTED_COLUMNS

CURVES = ("observed", *EXPECTED_COLUMNS)
NOMINAL = "nominal"  # the theory that μ = 1 stands for

_METHOD_NAMES = {"cls": "CLs", "fc": "Feldman-Cousins", "classical": "Neyman", "bayes": "Bayesian"}
_METHOD_NAMES |= {"optimum_interval": "optimum interval", "profile_likelihood": "profile likelihood"}


def switch_of(curve: str) -> str:
    """Return the name under `figures.hide` that switches a curve off."""
    return {"1": "inner_band", "2": "outer_band"}.get(curve[-1], curve)


class Prediction(NamedTuple):
    """A theory's signal strength at each point, and the ends of its band if it has one."""

    mu: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None


class Limits(Results):
    """A curve is a column of `CURVES`, or another with a limit."""

    @property
    def tests_only(self) -> bool:
        """Whether only μ = 1 was tested, so that the curves hold CLs and not limits."""
        return self.settings.get("limit") is False

    @property
    def is_interval(self) -> bool:
        """Whether there are two ends to show. Feldman-Cousins intervals that all start at 0 are upper limits."""
        lower = self.values("observed_lower")
        return bool((lower > 0 if self.settings["method"] == "fc" else ~np.isnan(lower)).any())

    @property
    def falls(self) -> bool:
        """Whether the quantity falls as μ rises, as a half-life does, so that upper and lower change places."""
        quantity = self.run.presentation.quantity
        return quantity is not None and quantity.power < 0 and not self.tests_only

    def side(self, curve: str, *, in_mu: bool = False) -> str:
        """Return which end a curve is, `upper` or `lower`."""
        return "lower" if (curve == "observed_lower") != (self.falls and not in_mu) else "upper"

    @property
    def observed_ends(self) -> tuple[str, ...]:
        """The observed curves that say something, in the rising order of the quantity."""
        return ("observed_lower", "observed")[:: -1 if self.falls else 1] if self.is_interval else ("observed",)

    @property
    def is_lower_limit(self) -> bool:
        return self.settings.get("side") == "lower"

    def noun(self, *, in_mu: bool = False) -> str:
        if self.is_interval and not self.is_lower_limit:
            return "interval"
        return f"{self.side('observed_lower' if self.is_lower_limit else 'observed', in_mu=in_mu)} limit"

    @property
    def kind(self) -> str:
        """What the numbers are, such as `95% CL upper limit (CLs)`."""
        noun = "test of μ = 1" if self.tests_only else self.noun()
        return f"{self.level} {noun} ({self.procedure})"

    @property
    def procedure(self) -> str:
        method = "maximum gap" if self.settings.get("most_events") == 0 else str(self.settings["method"])
        return _METHOD_NAMES.get(method, method) + (", power-constrained" if self.settings.get("power") else "")

    def values(self, name: str) -> np.ndarray:
        """Return a curve's limits on μ, or its CLs where only μ = 1 was tested."""
        return column(self._cls_at_one if self.tests_only else self.rows, name)

    def in_quantity(self, mu: np.ndarray, points: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """Return signal strengths at `points` in the unit of the quantity, if there is one."""
        quantity = self.run.presentation.quantity
        if quantity is None or self.tests_only:
            return mu
        with np.errstate(invalid="ignore", divide="ignore"):
            return self._reference[points] * mu ** (1 / quantity.power)

    @property
    def unit(self) -> str:
        quantity = self.run.presentation.quantity
        return "" if quantity is None or self.tests_only else quantity.unit

    @cached_property
    def excluded_mu(self) -> pd.DataFrame:
        """Every excluded range of μ, at the points where one limit does not say it all."""
        return self.details("excluded_mu").reindex(columns=["curve", "mu_low", "mu_high"])

    @cached_property
    def predictions(self) -> dict[str, Prediction]:
        """The theories that can be excluded. Without any it is μ = 1, unless that is a mere unit such as 1 fb."""
        presentation = self.run.presentation
        if self.is_lower_limit:
            return {}
        if presentation.theories and not self.tests_only:
            return {
                name: Prediction(
                    self._as_mu(theory.values),
                    (self._as_mu(theory.low), self._as_mu(theory.high)) if theory.low and theory.high else None,
                )
                for name, theory in presentation.theories.items()
            }
        if presentation.quantity and len(set(presentation.quantity.reference)) == 1 and not self.tests_only:
            return {}
        return {NOMINAL: Prediction(np.ones(len(self.rows)))}

    def margins(self, curve: str, mu: np.ndarray) -> np.ndarray:
        """Return smooth measures, one of which is positive where `curve` excludes `mu`: usually just ln(μ / limit).

        Where μ is excluded in several ranges there is a row for each, from the highest down. They are interpolated
        apart, since the allowed window must pass by between a point in one range and a point in another.
        """
        if self.tests_only:
            return np.log(_significance(self.values(curve)) / _significance(np.array([1 - self.cl])))[np.newaxis]
        limit, bound = self.values(curve), self.settings.get("mu_max") or np.inf
        limit = np.where(limit >= bound, np.inf, limit)  # it was cut there, and how far off it lies is not known
        if self.settings["method"] == "bayes":
            mu = np.where(mu < self.cl * bound, mu, np.nan)  # beyond, the prior alone would exclude it without any data
        ranges = self.excluded_mu[self.excluded_mu["curve"] == curve].sort_values("mu_low", ascending=False)
        with np.errstate(divide="ignore", invalid="ignore"):
            margin = np.log(mu / limit)
            if not len(ranges):
                return margin[np.newaxis]
            tested = mu[ranges.index]
            depth = np.log(np.minimum(tested / ranges["mu_low"], ranges["mu_high"] / tested))
        by_point = pd.Series(depth, index=ranges.index).groupby(level=0)
        deepest, rank = by_point.max(), by_point.cumcount().to_numpy()
        margin[deepest.index] = deepest
        margins = np.tile(margin, (rank.max() + 1, 1))
        margins[rank, ranges.index] = depth
        return margins

    def most_telling(self, points: np.ndarray) -> int:
        """Return the point at the edge of the expected exclusion."""
        for prediction in self.predictions.values():
            distance = np.abs(self.margins("expected", prediction.mu).max(axis=0)[points])
            if np.isfinite(distance).any():
                return int(points[np.nanargmin(distance)])
        return super().most_telling(points)

    @cached_property
    def _reference(self) -> np.ndarray:
        quantity = self.run.presentation.quantity
        return np.array(quantity.reference if quantity else 1.0, dtype=float)

    def _as_mu(self, values: PerPoint) -> np.ndarray:
        quantity = self.run.presentation.quantity
        with np.errstate(divide="ignore", invalid="ignore"):
            return (np.array(values, dtype=float) / self._reference) ** (quantity.power if quantity else 1)

    @cached_property
    def _cls_at_one(self) -> pd.DataFrame:
        curves = self.details("curves").reindex(columns=["mu", *EXPECTED_COLUMNS])
        at_one = curves[curves["mu"] == 1].reindex(self.rows.index)
        return at_one.assign(observed=self.rows["cls_observed"], expected=self.rows["cls_expected"])


def _significance(cls: np.ndarray) -> np.ndarray:
    """Return Φ⁻¹(1 - CLs/2). Like 1 / limit, it is about proportional to the signal's yield."""
    quantile = NormalDist().inv_cdf
    return np.array([p if np.isnan(p) else -quantile(p / 2) for p in np.clip(cls, 1e-300, 1 - 1e-9)])
