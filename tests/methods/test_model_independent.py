import pytest
from made_up import count, typed
from pytest import approx
from scipy.stats import poisson

from limitscan import InputError, cls_limit, discovery, model_independent


def test_each_bin_is_a_count_of_its_own_whatever_the_signal():
    signal = {"yields": [40, 0.1], "uncertainties": {"efficiency": "30%"}}
    rows = model_independent(
        typed(sr={"observed": [0, 9], "signal": signal, "backgrounds": {"b": [3, 4]}}), luminosity=50
    )
    assert [(row.region, row.events, row.calculator) for row in rows] == [
        ("sr, bin 1", 0, "exact"),
        ("sr, bin 2", 9, "exact"),
    ]
    assert (rows[0].observed_events, rows[0].visible_cross_section) == approx((2.9957, 2.9957 / 50), rel=1e-4)
    limit = cls_limit(count(9, 4))
    assert (rows[1].observed_events, rows[1].expected_events) == approx((limit.observed, limit.expected[2]))
    assert (rows[1].background, rows[1].clb, rows[1].p0) == approx((4, poisson.cdf(9, 4), poisson.sf(8, 4)))


def test_control_regions_stay_but_lose_their_signal_and_other_regions_go():
    def channel(observed, background, signal=0):
        sample = {"yields": background, "mc_errors": 0.02 * background, "uncertainties": {"rate": "free"}}
        return {"observed": observed, "backgrounds": {"b": sample}} | ({"signal": signal} if signal else {})

    model = typed(cr=channel(1200, 1000, 70), sr_a=channel(290, 200, 25), sr_b=channel(100, 150, 9))
    row, _ = model_independent(model, regions="sr_*")
    by_hand = typed(cr=channel(1200, 1000), sr_a=channel(290, 200, 1))
    assert (row.region, row.background) == ("sr_a", approx(240, rel=1e-3))
    assert (row.observed_events, row.p0) == approx((cls_limit(by_hand).observed, discovery(by_hand).p0), rel=1e-3)


def test_an_unknown_region_is_refused():
    with pytest.raises(InputError, match=r"no channel of counts is called SR\. There are: sr"):
        model_independent(count(3, 2), regions=["SR"])


def test_a_background_that_follows_the_signal_strength_has_its_value_without_signal():
    (row,) = model_independent(
        typed(sr={"observed": 9, "signal": 2, "backgrounds": {"b": 4}, "factors": {"b": "1 + mu / 2"}})
    )
    assert (row.background, row.observed_events) == approx((4, cls_limit(count(9, 4)).observed), rel=1e-3)
