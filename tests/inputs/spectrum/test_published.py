"""Public spectra: APEX's test run (arXiv:1108.2750) and CMS Open Data's four-lepton events (record 5500)."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import limitscan

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def apex():
    return runpy.run_path(str(ROOT / "scripts/benchmarks/apex.py"))


def test_apex_limits_agree_with_iminuit(reference, apex):
    path = reference / "spectra/apex_ee_mass.txt"
    scan, (centres, counts) = limitscan.load(apex["config"](path, apex["MASSES"])), np.loadtxt(path, skiprows=1).T
    for mass in apex["MASSES"]:
        assert apex["by_limitscan"](scan, mass) == pytest.approx(apex["by_iminuit"](centres, counts, mass), rel=1e-3)


def test_the_apex_scan_has_every_limit_and_a_global_p_value(reference, apex):
    scan = limitscan.load(
        apex["config"](reference / "spectra/apex_ee_mass.txt", {"from": 190, "to": 235, "step": 0.25})
    )
    models = [model for _, _, model in scan.models()]
    assert [limitscan.cls_limit(model).status for model in models] == ["ok"] * 181
    significances = [limitscan.discovery(model).significance for model in models]
    top = int(np.argmax(significances))
    # Rice's formula for the upcrossings of a Gaussian of 1 MeV. The polynomial narrows it, by less than half.
    crossings = 45 / (2 * np.pi * np.sqrt(2)) * np.exp(-(significances[top] ** 2) / 2)
    assert 1 - np.exp(-crossings) < limitscan.look_elsewhere(models)[top].global_p0 < 1 - np.exp(-2 * crossings)


def test_the_four_lepton_events_show_the_higgs_boson(reference):
    channel = {
        "range": [105, 160],
        "observed": {"events": {"table": str(reference / "spectra/cms_h4l_masses.csv"), "column": "m4l_gev"}},
        "signal": {"shape": "gaussian", "width": "1.6%"},
        "backgrounds": {"continuum": {"shape": "polynomial", "order": 1}},
    }
    scan = limitscan.load({"points": {"mass": {"from": 110, "to": 150, "step": 1}}, "channels": {"4l": channel}})
    significance, mass = max(
        (limitscan.discovery(model, calculator="asymptotic").significance, at["mass"]) for at, _, model in scan.models()
    )
    assert 123 <= mass <= 127
    assert 2.5 < significance < 3.3
    assert 2.5 < limitscan.discovery(scan.model(mass=mass), calculator="toys").significance < 3.3
