"""Which of two signals the data prefer, from q = -2 ln Q, where Q = L(alternative) / L(baseline), each profiled.

The two are the values 0 and 1 of one model's parameter of interest, whose `tevatron` statistic is this q.
"""

from dataclasses import replace
from math import ceil, sqrt
from typing import Any, cast

import numpy as np
from scipy.special import ndtri_exp

from limitscan.config.methods import TwoHypothesesSettings
from limitscan.dispatch import Patterns, Share, compute_with_keywords
from limitscan.fitting.profile import Profile
from limitscan.model.spec import Array, Model
from limitscan.model.transforms.signals import between_signals
from limitscan.results import TwoHypotheses
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.calculator import Calculator, UnsuitableError
from limitscan.statistics.calculators.closed_forms import Asymptotic, with_signal
from limitscan.statistics.calculators.counting import Counting
from limitscan.statistics.calculators.ensemble import TIE, Design, spread
from limitscan.statistics.calculators.selector import calculate
from limitscan.statistics.likelihood_ratio import Counted, Gaussians
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank

BASELINE, ALTERNATIVE = 0, 1
_FARTHEST = 25.0  # sigma between the hypotheses, beyond which the weights of toys underflow


def _q(profile: Profile) -> float:
    return 2 * (profile.checked(1.0).nll - profile.at(0.0).nll)


def _cells(distributions: Gaussians | Counted, q: float | None) -> tuple[dict[str, Any], float]:
    """Return the result's numbers, and the largest error in sigma on what decides between the hypotheses."""

    def cls(median_of: int | None) -> float:
        ratio = distributions.log_tail(ALTERNATIVE, 1, median_of) - distributions.log_tail(BASELINE, 1, median_of)
        return float(np.exp(min(ratio[0], 0)))

    def against(hypothesis: int, median_of: int | None) -> tuple[float, Array]:
        """Return the p-value, and the significance by half sample, which is 0 for p above one half."""
        log_p = np.minimum(distributions.log_tail(hypothesis, 2 * hypothesis - 1, median_of), 0)
        return float(np.exp(log_p[0])), np.maximum(-ndtri_exp(log_p), 0) + 0.0

    separation = against(ALTERNATIVE, BASELINE)[1]
    cells: dict[str, Any] = {
        "cls_expected": cls(BASELINE),
        "expected_significance": float(separation[0]),
        "expected_significance_baseline": float(against(BASELINE, ALTERNATIVE)[1][0]),
        "details": lambda: {"hypothesis_distributions": distributions.table()},
    }
    if q is None:
        return cells, spread(separation)
    error = 0.0
    for name, hypothesis in (("baseline", BASELINE), ("alternative", ALTERNATIVE)):
        p, sigmas = against(hypothesis, None)
        cells, error = cells | {f"p_{name}": p, f"significance_{name}": float(sigmas[0])}, max(error, spread(sigmas))
    return cells | {"q_observed": q, "significance_error": error, "cls_observed": cls(None)}, error


def _test(analysis: Analysis, settings: TwoHypothesesSettings, bank: ToyBank) -> TwoHypotheses:
    is_postfit = analysis.expected_from == "postfit"
    q = _q(analysis.data) if is_postfit and not analysis.is_blind else None
    gaussians = Gaussians((_q(analysis.expected), _q(with_signal(analysis))), q)
    separation = sqrt(max(map(abs, gaussians.means)))
    if separation**2 < TIE:
        message, source = "the two hypotheses predict the same data", analysis.expected_from
        return TwoHypotheses(calculator="exact", expected_from=source, status="no_sensitivity", message=message)

    def question(calculator: Calculator) -> TwoHypotheses:
        if isinstance(calculator, Asymptotic):
            return TwoHypotheses(**_cells(gaussians, q)[0], **calculator.columns())
        if not isinstance(calculator, Counting):
            raise UnsuitableError
        steps = ceil(separation / 2) + 1  # toys between the hypotheses fill the tail that each has towards the other
        between = (0.0, *(round(k / steps, 3) for k in range(steps + 1)), 1.0)
        design = Design(Ordering("tevatron", modified=True), (1.0,), between, is_postfit)
        return TwoHypotheses(
            **calculator.settle(design, lambda found: _cells(Counted(found), q)), **calculator.columns()
        )

    if separation > _FARTHEST:
        settings = settings.model_copy(update={"calculator": "asymptotic"})
    return calculate(analysis, settings, bank, None, question)  # a Gaussian q is too rough in its tails for `auto`


def compute(model: Model, settings: TwoHypothesesSettings, bank: ToyBank) -> TwoHypotheses:
    model = between_signals(model, settings.baseline, settings.alternative, is_free=settings.strength == "free")
    expected = _test(Analysis(model, settings.expected), settings, bank)
    if model.is_blind or expected.expected_from == "postfit":
        return expected
    # Observed p-values always refer to the fits to the data.
    names = ("expected_from", "cls_expected", "expected_significance", "expected_significance_baseline")
    return replace(_test(Analysis(model), settings, bank), **{name: getattr(expected, name) for name in names})


def two_hypotheses(
    model: Model,
    *,
    baseline: Patterns,
    alternative: Patterns,
    strength: str = "fixed",
    calculator: str = "auto",
    nuisances: str = "auto",
    precision: Share = 0.02,
    expected: str = "postfit",
    freeze: Patterns = (),
    seed: int = 1,
) -> TwoHypotheses:
    """Return the test between two signals, such as two spins, by q = −2 ln [L(alternative) / L(baseline)].

    Both must be among the model's signal processes.
    """
    return cast(TwoHypotheses, compute_with_keywords("two_hypotheses", **locals()))
