import pytest
from made_up import typed
from pytest import approx
from scipy.stats import binom, norm, poisson

import limitscan
from limitscan import InputError, two_hypotheses

NAMES = {"baseline": "a", "alternative": "b"}


def model_of(observed, a, b, background, **more):
    return typed(sr={"observed": observed, "signals": {"a": a, "b": b} | more, "backgrounds": {"known": background}})


@pytest.mark.parametrize(("calculator", "tolerance"), [("exact", 1e-5), ("toys", 0.15)])
@pytest.mark.parametrize("n", [6, 17])
def test_two_poisson_means(n, calculator, tolerance):
    low, high = 7, 20
    test = two_hypotheses(model_of(n, low - 2, high - 2, 2), **NAMES, calculator=calculator)
    assert test.q_observed == approx(-2 * (poisson.logpmf(n, high) - poisson.logpmf(n, low)), abs=1e-6)
    assert (test.p_baseline, test.p_alternative) == approx(
        (poisson.sf(n - 1, low), poisson.cdf(n, high)), rel=tolerance
    )
    assert test.cls_observed == approx(poisson.cdf(n, high) / poisson.cdf(n, low), rel=tolerance)
    assert test.expected_significance == approx(norm.isf(poisson.cdf(poisson.median(low), high)), rel=tolerance)
    assert test.expected_significance_baseline == approx(norm.isf(poisson.sf(high - 1, low)), rel=tolerance)
    rows = test.tables()["hypothesis_distributions"]
    assert (sum(rows["baseline"]), sum(rows["alternative"])) == approx((1, 1), abs=0.01)


def test_swapping_the_names_swaps_the_answers():
    model = model_of([9, 4], [6, 0], [0, 6], [2, 2])
    forth, back = two_hypotheses(model, **NAMES), two_hypotheses(model, baseline="b", alternative="a")
    assert forth.calculator == "exact"
    assert (forth.q_observed, forth.p_alternative) == approx((-back.q_observed, back.p_baseline), rel=1e-4)
    assert forth.p_alternative < 0.01 < forth.p_baseline


def test_a_signal_in_neither_is_in_both():
    shared, folded = model_of(12, 3, 11, 2, c=4), model_of(12, 3, 11, 6)
    assert two_hypotheses(shared, **NAMES).p_baseline == approx(two_hypotheses(folded, **NAMES).p_baseline)


def test_a_free_strength_leaves_only_the_shapes():
    """Given their sum, two counts are binomial. The signals' sizes no longer matter."""
    test = two_hypotheses(model_of([115, 85], [6, 4], [0.4, 0.6], [0, 0]), **NAMES, strength="free")
    assert test.q_observed == approx(2 * (binom.logpmf(115, 200, 0.6) - binom.logpmf(115, 200, 0.4)), abs=1e-3)
    assert test.significance_alternative == approx(norm.isf(binom.sf(114, 200, 0.4)), abs=0.15)
    assert test.expected_significance == approx(norm.isf(binom.sf(119, 200, 0.4)), abs=0.15)


def test_the_gaussian_approximation_agrees_with_toys_for_many_events():
    background = {"yields": [900, 700], "uncertainties": {"rate": "5%"}}
    model = model_of([1040, 760], [130, 50], [70, 110], background)
    toys, formula = (two_hypotheses(model, **NAMES, calculator=name) for name in ("auto", "asymptotic"))
    for name in ("significance_alternative", "expected_significance", "expected_significance_baseline"):
        assert getattr(toys, name) == approx(getattr(formula, name), abs=0.1)


def test_blind_data_leave_only_the_expected_separation():
    channel = {"signals": {"a": 5, "b": 18}, "backgrounds": {"known": 2}}
    test = two_hypotheses(limitscan.load({"channels": {"sr": channel}, "blind": True}).model(), **NAMES)
    assert {test.q_observed, test.p_baseline, test.p_alternative, test.cls_observed} == {None}
    assert test.expected_significance == approx(norm.isf(poisson.cdf(7, 20)))


def test_equal_signals_cannot_be_told_apart():
    assert two_hypotheses(model_of(5, 3, 3, 2), **NAMES).status == "no_sensitivity"


@pytest.mark.parametrize(
    ("names", "words"), [({"alternative": "c"}, "no signal is called c"), ({"baseline": "*"}, "both")]
)
def test_wrong_names_are_refused_before_any_fit(names, words):
    channel = {"observed": 3, "signals": {"a": 1, "b": 2}, "backgrounds": {"known": 2}}
    with pytest.raises(InputError, match=f"methods.two_hypotheses.*{words}"):
        limitscan.load({"channels": {"sr": channel}, "methods": {"two_hypotheses": NAMES | names}})
