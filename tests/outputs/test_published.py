"""Contours from ATLAS's published likelihoods, against the contours that ATLAS published."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from pipeline.support import run_here, write
from scipy.spatial import Delaunay

from limitscan.outputs.exclusions.mesh import pieces
from limitscan.outputs.findings import Findings
from limitscan.outputs.run import FinishedRun

pytestmark = pytest.mark.slow


def overlap(exclusion, curve, published_file):
    """Return the intersection over the union of the two excluded areas, within the hull of the points."""
    points = np.column_stack([exclusion.slice.values(name) for name in exclusion.slice.view.drawn])
    probes = np.stack(np.meshgrid(*np.linspace(points.min(axis=0), points.max(axis=0), 301).T), axis=-1).reshape(-1, 2)
    probes = probes[Delaunay(points).find_simplex(probes) >= 0]
    line = pd.read_csv(published_file, comment="#").to_numpy(dtype=float)
    theirs = Path(np.vstack([line, [line[-1, 0], -1], [line[0, 0], -1]])).contains_points(probes)
    ours = sum(Path(outline).contains_points(probes) * 1 for outline in pieces(exclusion.area(curve))) % 2 == 1
    return (ours & theirs).sum() / (ours | theirs).sum()


@pytest.mark.parametrize("search", ["1Lbb", "3L", "stau"])
def test_excluded_areas_are_those_published(reference, tmp_path, search):
    """ATLAS's stau result is that of a local minimum (see test_lowest_minimum.py). A range keeps limitscan in it."""
    for file in (reference / "histfactory" / f"atlas_{search}").iterdir():
        (tmp_path / file.name).symlink_to(file)
    ranges = "parameters: {TopSystHardCodeSR1: {to: 0.7}}" if search == "stau" else ""
    (tmp_path / "config.yaml").write_text(f"{(tmp_path / 'scan.yaml').read_text()}\n{ranges}")
    run_here(tmp_path / "config.yaml", tmp_path / "out")
    exclusion = Findings(FinishedRun(tmp_path / "out")).exclusions[0]
    for curve in ("observed", "expected"):
        assert overlap(exclusion, curve, reference / "published" / f"{search}_{curve}_contour.csv") > 0.9


def test_the_best_of_three_sbottom_regions_gives_both_published_planes(reference, tmp_path):
    folder = reference / "histfactory" / "atlas_sbottom"
    channels = {
        region: {
            "histfactory": f"{folder}/Region{region}/BkgOnly.json.gz",
            "patch": f"{folder}/Region{region}/patch.sbottom_{{m_b}}_{{m_n2}}_{{m_n1}}.json.gz",
        }
        for region in "ABC"
    }
    planes = {"m60": {"m_n1": 60}, "dm130": {"dm": 130}}
    config = {
        "channels": channels,
        "combinations": {"best": {"best_expected": list(channels)}},
        "methods": {"cls": {"calculator": "asymptotic"}},
        "derived": {"dm": "m_n2 - m_n1"},
        "figures": {"views": [{"name": name, "x": "m_b", "y": "m_n2", "where": at} for name, at in planes.items()]},
    }
    run_here(write(tmp_path, config), tmp_path / "out")
    best = [one for one in Findings(FinishedRun(tmp_path / "out")).exclusions if one.limits.combination == "best"]
    assert [exclusion.slice.name for exclusion in best] == list(planes)
    for exclusion in best:
        published = reference / "published" / f"sbottom_{exclusion.slice.name}_observed_contour.csv"
        assert overlap(exclusion, "observed", published) > 0.9
