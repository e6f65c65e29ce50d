import numpy as np
import pytest
from made_up import count, gaussian
from pytest import approx

from limitscan import InputError, belt, classical_interval, cls_limit, fc_interval


def test_flip_flopping_undercovers_and_feldman_cousins_does_not():
    """Feldman and Cousins, section III."""
    flip_flop = belt("flip_flop")
    assert flip_flop.coverage(np.linspace(1.37, 4.27, 30)) == approx(0.85, abs=1e-3)
    assert flip_flop.coverage([4.7, 8]) == approx(0.90, abs=1e-3)
    assert flip_flop.coverage(0.5) > 0.99
    assert belt("fc").coverage(np.linspace(0, 10, 51)) == approx(0.90, abs=1e-3)


@pytest.mark.parametrize("kind", ["fc", "cls", "upper", "central"])
def test_poisson_belts_never_undercover(kind):
    assert belt(kind, background=3, cl="95%").coverage(np.linspace(0, 10, 201)).min() >= 0.95


def test_flip_flopping_undercovers_with_counts_too():
    assert belt("flip_flop", background=20, up_to=30).coverage(np.linspace(0, 30, 301)).min() < 0.88


@pytest.mark.parametrize("background", [None, 1.5])
@pytest.mark.parametrize(
    ("kind", "method", "settings"),
    [("fc", fc_interval, {}), ("cls", cls_limit, {}), ("central", classical_interval, {"side": "central"})],
)
def test_a_belt_holds_the_methods_intervals(kind, method, settings, background):
    found = belt(kind, background=background)
    for outcome in (0, 2, 6):
        interval = method(gaussian(outcome) if background is None else count(outcome, background), cl=0.9, **settings)
        index = found.outcomes.searchsorted(outcome)
        assert (found.lower[index], found.upper[index]) == approx((interval.lower or 0, interval.upper), abs=2e-3)


def test_an_empty_interval_is_nan_and_mu_beyond_the_belt_is_refused():
    classical = belt("upper", background=3)
    assert np.isnan(classical.upper[0])
    with pytest.raises(InputError, match="up_to"):
        classical.coverage(11)
