import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limitscan.outputs.exclusions.ranges import Range, excluded_ranges

X = np.array([1.0, 2.0, 3.0, 4.0, 5.0])


def ranges(*margin, x=X, log=False):
    return excluded_ranges(x, np.array(margin, dtype=float), log=log)


def test_every_range_is_found():
    assert ranges(1, -1, -1, 3, -1) == [
        Range(1, 1.5, "off_grid", "crossing"),
        Range(3.25, 4.75, "crossing", "crossing"),
    ]


@pytest.mark.parametrize("missing", [np.nan, -np.inf])
def test_nothing_is_excluded_towards_a_point_without_a_limit(missing):
    assert ranges(1, 1, missing, 1, 1) == [Range(1, 2, "off_grid", "no_limit"), Range(4, 5, "no_limit", "off_grid")]


def test_a_power_law_crosses_exactly_on_a_logarithmic_axis():
    x = np.geomspace(1, 1e4, 5)
    (found,) = ranges(*np.log(900 / x**2), x=x, log=True)
    assert found.high == pytest.approx(30)


@given(st.lists(st.sampled_from([-np.inf, -9, -0.1, 0, 0.2, 5, np.inf, np.nan]), max_size=8), st.booleans())
def test_the_ranges_hold_the_excluded_points_and_no_point_that_is_allowed(margin, curved):
    margin, x = np.array(margin, dtype=float), np.arange(len(margin), dtype=float)
    found = excluded_ranges(x, margin, log=False, curved=curved)
    inside = np.array([any(low <= at <= high for low, high, *_ in found) for at in x], dtype=bool)
    assert inside[margin > 0].all()
    assert not inside[~(margin >= 0)].any()


def test_a_limit_that_rises_from_zero_to_four_times_the_theory_crosses_after_a_quarter():
    assert ranges(np.inf, np.log(1 / 4), x=X[:2]) == [Range(1, 1.25, "off_grid", "crossing")]
