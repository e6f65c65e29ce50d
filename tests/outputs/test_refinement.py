"""Refinement, on made-up limits whose edges are known."""

import numpy as np
import pytest
from made_up_planes import PLANES, SIDE, TRIANGULAR, in_gev, is_excluded, overlap, regular, rounds, run_of
from made_up_runs import grid, limit_rows, make_run

from limitscan.config.points import Refine
from limitscan.outputs.documents.summary.whole import summary
from limitscan.outputs.exclusions.refinement import next_points
from limitscan.outputs.findings import Findings
from limitscan.outputs.run import FinishedRun

MASSES = [(mass,) for mass in np.linspace(500, 3000, 6)]


def refined_line(folder, margin, points=MASSES, **refine):
    """Return the masses after refinement, and the ends of the excluded ranges."""
    *_, last = rounds(folder, margin, points, Refine(**refine), axes=("mass",))
    ranges = Findings(FinishedRun(folder)).exclusions[0].ranges["observed"]
    return sorted(mass for (mass,) in last), [end for _, found in ranges for end in (found.low, found.high)]


def dip(mass):
    return np.log(0.3 + 1.4 * np.exp(-(((mass - 1630) / 70) ** 2)))


HALF_WIDTH = 70 * np.sqrt(np.log(2))
LINES = {
    "smooth": (lambda m: 4 * np.log(1777 / m), [500, 1777], 4),
    "right on a point": (lambda m: 4 * np.log(2000 / m), [500, 2000], 1),
    "a step": (lambda m: np.where(m < 1913, 0.05, -6.0), [500, 1913], 20),
    "no finite limit": (lambda m: np.where(m < 1913, 1, -np.inf), [500, 1913], 7),
    "a dip between the points": (dip, [1630 - HALF_WIDTH, 1630 + HALF_WIDTH], 16),
    "a hole between the points": (lambda m: -dip(m), [500, 1630 - HALF_WIDTH, 1630 + HALF_WIDTH, 3000], 16),
    "far from the threshold": (lambda m: dip(m) - 2, [], 0),
    "flat": (lambda m: 0 * m - 0.2, [], 0),
}


@pytest.mark.parametrize("name", LINES)
def test_each_edge_on_an_axis_ends_between_two_close_points(tmp_path, name):
    margin, edges, most_added = LINES[name]
    masses, found = refined_line(tmp_path, margin)
    assert found == pytest.approx(edges, abs=0.005 * 2500)
    for edge in set(edges) - {500, 3000}:
        assert np.diff(masses)[np.searchsorted(masses, edge) - 1] <= 0.005 * 2500
    assert len(masses) - len(MASSES) <= most_added


def test_a_logarithmic_axis_is_refined_in_the_logarithm(tmp_path):
    points = [(value,) for value in np.geomspace(1e-48, 1e-40, 5)]
    _, found = refined_line(tmp_path, lambda x: np.tanh(np.log(x / 3.3e-45)), points, tolerance="0.1%")
    assert np.log10(found[0] / 3.3e-45) == pytest.approx(0, abs=0.008)


def test_points_are_spelt_briefly_and_stop_at_max_points(tmp_path):
    run_of(tmp_path, lambda m: 1777 / 300 - m / 300, MASSES, axes=("mass",))
    assert next_points(tmp_path, Refine()) == [{"mass": "1780"}]
    assert len(refined_line(tmp_path, dip, max_points=8)[0]) == 8
    run_of(tmp_path, dip, [*MASSES, (1750,)], 6, ("mass",), refine={"tolerance": 0.005, "max_points": 7})
    words = summary(Findings(FinishedRun(tmp_path)))
    assert "refine added 1 point, but some edges are not yet known to 0.5% of their axis: raise max_points" in words


def test_points_that_fail_are_not_asked_for_again(tmp_path):
    def margin(x, y=0):
        return np.where(abs(x - 640) < 30, np.nan, (640 - x) / 200 + 0 * y)

    assert len(refined_line(tmp_path, margin)[0]) < 10
    *_, points = rounds(tmp_path, margin, regular("island", 5), Refine())
    assert len(set(points)) == len(points) < 200


def test_each_value_of_a_text_axis_has_its_own_edge(tmp_path):
    points = grid(mass=[0.0, 500, 1000], model=["a", "b"])
    make_run(tmp_path, points, limit_rows(points, np.exp((points["mass"] - [201, 801] * 3) / 500)))
    assert next_points(tmp_path, Refine()) == [{"mass": "200", "model": "a"}, {"mass": "800", "model": "b"}]


@pytest.mark.parametrize("name", PLANES)
@pytest.mark.slow
def test_a_contour_takes_half_the_points_of_a_regular_grid(tmp_path, name):
    steps = rounds(tmp_path, in_gev(name), regular(name, 5), Refine())
    points = next(points for points in steps if overlap(tmp_path, name) >= 0.99)
    assert all(0 <= y <= (x if name in TRIANGULAR else SIDE) and 0 <= x <= SIDE for x, y in points)
    # The four finest grids with less than twice as many points fall short.
    coarser = [one for count in range(5, 30) if len(one := regular(name, count)) < 2 * len(points)]
    assert max(overlap(run_of(tmp_path, in_gev(name), one), name) for one in coarser[-4:]) < 0.99


def test_an_island_is_found_that_no_point_touches(tmp_path):
    def margin(x, y):
        return np.log(0.3 + 1.2 * np.exp(-((x - 560) ** 2 + (y - 430) ** 2) / 80**2))

    start = regular("island", 5)
    assert (margin(*np.transpose(start)) < -0.2).all()
    list(rounds(tmp_path, margin, start, Refine()))
    radius = 80 * np.sqrt(np.log(1.2 / 0.7))
    assert is_excluded(tmp_path, [(560, 430), (555 + radius, 430), (565 + radius, 430)]).tolist() == [1, 1, 0]


def test_the_edge_of_the_sensitivity_is_found_in_a_plane(tmp_path):
    list(
        rounds(
            tmp_path, lambda x, y: np.where(x + y / 3 < 700, 1, -np.inf), regular("island", 5), Refine(tolerance=0.02)
        )
    )
    y = np.linspace(10, 990, 30)
    assert is_excluded(tmp_path, np.column_stack([700 - y / 3 - 40, y])).all()
    assert not is_excluded(tmp_path, np.column_stack([700 - y / 3 + 40, y])).any()


GAPS = {
    "corridor": (lambda x, y: abs(x - 500) < 60, (500, 300)),
    "diagonal corridor": (lambda x, y: abs(x - y - 300) < 60, (650, 350)),
    "hole": (lambda x, y: np.hypot(x - 500, y - 500) < 120, (500, 500)),
    "notch": (lambda x, y: x > 400 and y > 400, (600, 600)),
}


@pytest.mark.parametrize("count", [21, 51])
@pytest.mark.parametrize("name", GAPS)
def test_a_gap_in_the_points_is_not_excluded(tmp_path, name, count):
    is_missing, middle = GAPS[name]
    points = [point for point in regular("island", count) if not is_missing(*point)]
    run_of(tmp_path, lambda x, y: 1 + 0 * x, points)
    assert is_excluded(tmp_path, [middle, (110, 110), (110, 910)]).tolist() == [False, True, True]
    findings = Findings(FinishedRun(tmp_path))
    assert "add points near (m1, m2) = (" in summary(findings)
    assert all(is_missing(*place) for place in findings.exclusions[0].points_needed)


def test_refinement_fills_a_gap_and_finds_what_it_hid(tmp_path):
    points = [point for point in regular("island", 11) if abs(point[0] - 500) > 150]
    list(
        rounds(
            tmp_path,
            lambda x, y: 1 - 2 * np.exp(-(((x - 500) / 60) ** 2)),
            points,
            Refine(tolerance=0.01, max_points=300),
        )
    )
    assert is_excluded(tmp_path, [(420, 330), (500, 330), (580, 330)]).tolist() == [True, False, True]
    assert "gap" not in summary(Findings(FinishedRun(tmp_path)))


@pytest.mark.parametrize(
    "points",
    [
        [(x, y) for x in range(100, 1000, 200) for y in range(0, x, 25)],
        [(x, y) for x in (100, 125, 150, 175, 200, 300, 400, 600, 800) for y in (0, 10, 20, 50, 100, 200)],
        [point for point in regular("island", 11) if point != (500, 500) and point[1] != 200],
    ],
    ids=["few rows of many points", "growing steps", "a point and a row missing"],
)
def test_an_uneven_grid_has_no_gap(tmp_path, points):
    run_of(tmp_path, lambda x, y: 1 + 0 * x, np.array(points, float))
    assert "gap" not in summary(Findings(FinishedRun(tmp_path)))
