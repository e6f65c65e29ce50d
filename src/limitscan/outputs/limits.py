"""One combination's limits by one method, and how far each point is from being excluded."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from limitscan.outputs.presentation import PerPoint
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.text import percent

EXPECTED = ("expected_m2", "expected_m1", "expected", "expected_p1", "expected_p2")
CURVES = ("observed", *EXPECTED)
NOMINAL = "nominal"  # the theory that μ = 1 stands for

_METHOD_NAMES = {"cls": "CLs", "fc": "Feldman-Cousins", "classical": "Neyman", "bayes": "Bayesian"}


class Prediction(NamedTuple):
    """A theory's signal strength at each point, and the ends of its band if it has one."""

    mu: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None


@dataclass(frozen=True, eq=False)
class Limits:
    """Every array has one entry for each point of the run, NaN where there is no value."""

    run: FinishedRun
    combination: str
    method: str
    rows: pd.DataFrame

    @property
    def settings(self) -> dict[str, Any]:
        return self.run.presentation.methods[self.method]

    @property
    def tests_only(self) -> bool:
        """Whether only μ = 1 was tested, so that the curves hold CLs and not limits."""
        return self.settings.get("limit") is False

    @property
    def bands(self) -> list[float]:
        """The widths of the inner and the outer band, in σ."""
        return self.settings.get("bands", [1, 2])

    @cached_property
    def cl(self) -> float:
        return float(self.rows["cl"].max())

    @cached_property
    def present(self) -> np.ndarray:
        return self.rows["status"].notna().to_numpy()

    @cached_property
    def failed(self) -> np.ndarray:
        return (self.rows["status"] == "failed").to_numpy(dtype=bool, na_value=False)

    @property
    def is_interval(self) -> bool:
        return self.settings["method"] == "fc" or self.has("observed_lower")

    @property
    def is_lower_limit(self) -> bool:
        return self.settings.get("side") == "lower"

    @property
    def noun(self) -> str:
        return "lower limit" if self.is_lower_limit else "interval" if self.is_interval else "upper limit"

    @property
    def level(self) -> str:
        return f"{percent(self.cl)} {'credibility' if self.settings['method'] == 'bayes' else 'CL'}"

    @property
    def kind(self) -> str:
        """What the numbers are, such as `95% CL upper limit (CLs)`."""
        noun = "test of μ = 1" if self.tests_only else self.noun
        return f"{self.level} {noun} ({self.procedure})"

    @property
    def procedure(self) -> str:
        method = str(self.settings["method"])
        return _METHOD_NAMES.get(method, method) + (", power-constrained" if self.settings.get("power") else "")

    def has(self, curve: str) -> bool:
        return not np.isnan(self.values(curve)).all()

    def values(self, curve: str) -> np.ndarray:
        """Return a curve's limits on μ, or its CLs where only μ = 1 was tested."""
        rows = self._cls_at_one if self.tests_only else self.rows
        return rows[curve].to_numpy(dtype=float, na_value=np.nan) if curve in rows else np.full(len(rows), np.nan)

    def in_quantity(self, mu: np.ndarray, points: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """Return signal strengths at `points` in the unit of the quantity, if there is one."""
        quantity = self.run.presentation.quantity
        if quantity is None or self.tests_only:
            return mu
        with np.errstate(invalid="ignore"):
            return self._reference[points] * mu ** (1 / quantity.power)

    @property
    def unit(self) -> str:
        quantity = self.run.presentation.quantity
        return "" if quantity is None or self.tests_only else quantity.unit

    def details(self, table: str, point: int | None = None) -> pd.DataFrame:
        """Return the rows of a table of details; for a best-expected combination, those of the chosen members."""
        rows = self.run.table(table, point=point, method=self.method)
        own = rows["combination"] == self.combination
        if own.any() or rows.empty or "chosen" not in self.rows:
            return rows[own]
        return rows[rows["combination"].to_numpy() == self.rows["chosen"].to_numpy(dtype=object)[rows.index]]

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

    def margin(self, curve: str, mu: np.ndarray) -> np.ndarray:
        """Return a smooth measure that is positive where `curve` excludes the signal strength `mu`: ln(μ / limit)."""
        if self.tests_only:
            return np.log(_significance(self.values(curve)) / _significance(np.array([1 - self.cl])))
        ranges = self.excluded_mu[self.excluded_mu["curve"] == curve]
        with np.errstate(divide="ignore", invalid="ignore"):
            margin = np.log(mu / self.values(curve))
            if len(ranges):
                tested = mu[ranges.index]
                depth = np.log(np.minimum(tested / ranges["mu_low"], ranges["mu_high"] / tested))
                deepest = pd.Series(depth, index=ranges.index).groupby(level=0).max()
                margin[deepest.index] = deepest
        return margin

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
        curves = self.details("curves").reindex(columns=["mu", *EXPECTED])
        at_one = curves[curves["mu"] == 1].reindex(self.rows.index)
        return at_one.assign(observed=self.rows["cls_observed"], expected=self.rows["cls_expected"])


def _significance(cls: np.ndarray) -> np.ndarray:
    """Return Φ⁻¹(1 - CLs/2). Like 1 / limit, it is about proportional to the signal's yield."""
    quantile = NormalDist().inv_cdf
    return np.array([p if np.isnan(p) else -quantile(p / 2) for p in np.clip(cls, 1e-300, 1 - 1e-9)])


def read_limits(run: FinishedRun, name: str = "limits") -> list[Limits]:
    """Return the rows of each combination and method in a table with one row a point, the main combination first."""
    table = run.table(name)
    groups = dict(list(table.groupby(["combination", "method"], sort=False, observed=True)))
    picking = set(table["combination"][table["chosen"].notna()]) if "chosen" in table else set()
    combinations = run.presentation.combinations
    main = max(reversed(combinations), key=lambda name: (name in picking, name == "all"))
    return [
        Limits(run, combination, method, groups[combination, method].reindex(run.points.index))
        for combination in sorted(combinations, key=lambda name: name != main)
        for method in run.presentation.methods
        if (combination, method) in groups
    ]
