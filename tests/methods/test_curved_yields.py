"""One count whose yields are formulas of μ, as a branching fraction makes them, against the plain count."""

import numpy as np
import pytest
from made_up import count
from scipy.optimize import brentq

import limitscan
from limitscan.model.formula import as_formula, evaluate, parse
from limitscan.model.spec import MU, Channel, Model, Sample


def curved(on_signal, on_background, observed=53.0):
    samples = (Sample("s", np.ones(1), (MU, "on_signal")), Sample("b", np.array([50.0]), ("on_background",)))
    formulas = {"on_signal": on_signal, "on_background": on_background}
    parsed = {name: as_formula(parse(text, {"r": MU})) for name, text in formulas.items()}
    return Model((Channel("sr", np.array([observed]), samples),), formulas=parsed)


@pytest.mark.parametrize("calculator", ["asymptotic", "exact"])
@pytest.mark.parametrize(
    ("on_signal", "on_background", "below"),
    [
        ("200 * (1 - r)", "1", 0.5),
        ("2000 * exp(-20 * r)", "1", 0.05),
        ("1e-6 * r", "1", 1e5),
        ("1e-30 + 0 * r", "1", 1e32),
        ("400 * (1 - r)", "(1 - r)^2", 0.4),
    ],
)
def test_exclusion_starts_where_the_added_events_reach_the_plain_limit(on_signal, on_background, below, calculator):
    model, events = curved(on_signal, on_background), limitscan.cls_limit(count(53, 50.0), calculator=calculator)

    def added(mu):
        signal, background = (evaluate(formula, {MU: mu}) for formula in model.formulas.values())
        return mu * signal + 50 * (background - 1)

    ranges = limitscan.cls_limit(model, calculator=calculator).details()["excluded_mu"]
    for curve, plain in (("observed", events.observed), ("expected", events.expected[2])):
        found = ranges["mu_low"][ranges["curve"].index(curve)]
        assert found == pytest.approx(brentq(lambda mu: added(mu) - plain, 0, below), rel=2e-3)  # noqa: B023


def test_a_bounded_interval_on_a_branching_fraction_has_a_piece_at_either_end():
    """With 200 r (1 - r) events and r up to 1, outcomes are ranked as for a plain count."""
    plain = limitscan.fc_interval(count(53, 50.0)).upper
    limit = limitscan.fc_interval(curved("200 * (1 - r)", "1"), mu_max=1)
    ranges = limit.details()["excluded_mu"]
    assert (limit.lower, limit.upper, ranges["curve"].count("observed")) == (0, 1, 1)
    ends = [ranges[column][ranges["curve"].index("observed")] for column in ("mu_low", "mu_high")]
    assert [200 * r * (1 - r) for r in ends] == pytest.approx([plain] * 2, rel=0.005)


def test_a_signal_may_only_take_background_away():
    limit = limitscan.cls_limit(curved("0", "1 - r"), calculator="asymptotic", expected="prefit")
    left = 1 - limit.expected[2]
    assert 2 * 50 * (left - 1 - np.log(left)) == pytest.approx(1.96**2, rel=1e-3)


@pytest.mark.parametrize("calculator", ["asymptotic", "exact", "toys"])
@pytest.mark.parametrize("observed", [41.0, 75.0])
def test_a_yield_without_slope_at_zero_gives_the_root_of_the_plain_answers(observed, calculator):
    model, plain, slack = curved("r", "1", observed), count(observed, 50.0), 0.04 if calculator == "toys" else 2e-3
    reference = "exact" if calculator == "toys" else calculator
    found, wanted = limitscan.discovery(model, calculator=calculator), limitscan.discovery(plain, calculator=reference)
    assert found.significance == pytest.approx(wanted.significance, rel=slack)
    for method in (limitscan.cls_limit, limitscan.classical_interval):
        found, wanted = method(model, calculator=calculator), method(plain, calculator=reference)
        assert np.square([found.upper, found.expected[2]]) == pytest.approx(
            [wanted.upper, wanted.expected[2]], rel=2 * slack
        )
    found, wanted = (
        limitscan.fc_interval(model, calculator=calculator),
        limitscan.fc_interval(plain, calculator=reference),
    )
    assert found.lower**2 == pytest.approx(wanted.lower, rel=2 * slack)
