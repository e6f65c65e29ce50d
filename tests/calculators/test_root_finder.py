"""The search for crossings, on a made-up profile whose check finds a lower minimum."""

from math import inf
from types import SimpleNamespace

import pytest

from limitscan.statistics.intervals.root_finder import RootFinder


class HalvedByACheck:
    revision = 0

    def height(self, mu):
        slope = 0.5 if self.revision else 1.0
        return slope * mu, slope

    def checked(self, mu, start=None):
        self.revision = 1

    def at(self, mu):
        return SimpleNamespace(x=None)

    def follow_lowest(self):
        pass


def test_a_lower_minimum_may_move_a_crossing_out_of_its_bracket():
    profile = HalvedByACheck()
    assert RootFinder(profile.height, profile).rejected_ranges(1.5, [1, 2, 4]) == [(pytest.approx(3), inf)]
