"""Ranges with gaps, on made-up events."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.stats import norm

import limitscan

EVENTS = np.random.default_rng(3).exponential(6, 150).round(3)
PEAK = {"shape": "gaussian", "position": 4.5, "width": 0.6}


def model(**keys):
    return limitscan.load({"channels": {"c": {"observed": {"events": EVENTS}, "signal": PEAK} | keys}}).model()


def rise(model, mu):
    return limitscan.fit(model, fixed={"mu": mu}).nll - limitscan.fit(model, fixed={"mu": 0}).nll


def test_a_function_and_a_peak_are_fitted_around_a_gap():
    kept = EVENTS[(EVENTS < 5) | ((EVENTS >= 7) & (EVENTS < 12))]

    def by_hand(mu):
        def nll(p):
            def density(x):
                return mu * norm.pdf(x, 4.5, 0.6) + np.exp(p[0] + p[1] * x)

            return quad(density, 0, 5)[0] + quad(density, 7, 12)[0] - np.log(density(kept)).sum()

        return minimize(nll, [3, -0.2]).fun

    gapped = model(range=[0, 12], gaps=[[5, 7]], backgrounds={"b": {"shape": "exponential"}})
    assert rise(gapped, 20) == pytest.approx(by_hand(20) - by_hand(0), abs=1e-3)
    assert abs(limitscan.bias_study(gapped, generate={"shape": "exponential"}, toys=20).spurious_mu) < 1e-2


@pytest.mark.parametrize("calculator", ["asymptotic", "toys"])
def test_bins_in_a_gap_are_as_if_they_were_not_there(calculator):
    def sample(yields):
        return {"b": {"yields": yields, "uncertainties": {"norm": "10%"}}}

    gapped = model(edges=[0, 2, 4, 6], gaps=[[2, 4]], signal=[1, 50, 3], backgrounds=sample([40, 5, 20]))
    plain = model(observed=np.histogram(EVENTS, [0, 2, 4, 6])[0][::2], signal=[1, 3], backgrounds=sample([40, 20]))
    one, other = (limitscan.cls_limit(m, calculator=calculator) for m in (gapped, plain))
    tolerance = 0.06 if calculator == "toys" else 1e-4
    assert (one.observed, one.expected[2]) == pytest.approx((other.observed, other.expected[2]), rel=tolerance)


def test_a_gap_outside_the_range_is_refused():
    with pytest.raises(limitscan.InputError, match=r"channels.c.gaps: 500 to 700 is no gap in the range from 0 to 12"):
        model(range=[0, 12], gaps=[[500, 700]], backgrounds={})


def test_there_is_no_global_p_value_across_a_gap():
    gapped = model(range=[0, 12], gaps=[[5, 7]], backgrounds={"b": {"shape": "exponential"}})
    found = limitscan.look_elsewhere([gapped] * 2)[0]
    assert (found.global_p0, found.global_message) == (None, "no global p-value exists: a range has gaps")
