"""Models, and so their keys in the store, are the same bit for bit on every processor."""

import json
import math
import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from made_up_cards import TEMPLATES, write_root

from limitscan.model import reproducible

ROOT = Path(__file__).parents[2]
FEATURES = np.show_config("dicts")["SIMD Extensions"].get("found", [])
PROCESSORS = {
    "no AVX-512": {
        "NPY_DISABLE_CPU_FEATURES": " ".join(name for name in FEATURES if "512" in name or "V4" in name),
        "OPENBLAS_CORETYPE": "Haswell" if {"AVX2", "X86_V3"} & set(FEATURES) else "Nehalem",
    },
    "no AVX or FMA": {
        "NPY_DISABLE_CPU_FEATURES": " ".join(FEATURES),
        "OPENBLAS_CORETYPE": "Nehalem",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX2,-AVX,-FMA",
    },
}
PRINT_DIGESTS = """
import sys, limitscan
from limitscan.model.codec import digest
for path in sys.argv[1:]:
    for point, combination, model in limitscan.load(path).models():
        print(path, point, combination, digest(model))
"""
CARD = """\
jes     shape   0.7  -
pdf     shapeN  -    0.3
rate_b  gmM     -    0.13
lumi    lnN     1.1  1.23
nuisance edit add bkg sr lumi lnN 1.07 addq
sr autoMCStats 5
"""


def every_kind(folder):
    """Write a config with all that is computed on the way to a model, on random numbers."""
    rng = np.random.default_rng(1)

    def bins(size):
        return size * rng.uniform(0.7, 1.3, 30)

    varied = [f"{p}_{s}{side}" for p in ("sig", "bkg") for s in ("jes", "pdf") for side in ("Up", "Down")]
    histograms = {name: (bins(40), bins(9)) for name in ["sig", "bkg", *varied]}
    write_root(folder / "shapes.root", histograms | {"data_obs": bins(40).round()})
    (folder / "card.txt").write_text(TEMPLATES + CARD)
    covariance = np.cov(rng.normal(size=(30, 90))).tolist()
    counts = {"observed": bins(40).round().tolist(), "signal": bins(3).tolist()}
    edges = np.linspace(100, 400, 31).tolist()
    peak = {"yields": 9, "position": {"formula": "m"}, "width": "2%"}
    peak |= {"scale_uncertainties": {"scale": "1.3%"}, "resolution_uncertainties": {"resolution": "17%"}}
    formula = "exp(m/99) + log10(m)^1.7 + sin(m)^2 + tan(m)^2 + tanh(m/300) + atan(m) + erf(m/400)"
    channels = {
        "card": {"datacard": "card.txt"},
        "formula": {"observed": 5, "signal": {"formula": formula}, "backgrounds": {"b": 4}},
        "gaussian": counts | {"covariance": covariance, "backgrounds": {"b": bins(40).tolist()}},
        "simplified": counts | {"backgrounds": {"b": {"yields": bins(40).tolist(), "covariance": covariance}}},
        "events": {
            "edges": [100, 400],
            "unbinned": True,
            "observed": {"events": rng.uniform(100, 400, 2000).tolist()},
            "signal": peak | {"shape": "gaussian"},
            "backgrounds": {"b": {"shape": "power_law", "order": 2}},
        },
    }
    for shape in ("exponential", "power_law", "bernstein", "polynomial", "dijet"):
        function = {"shape": shape, "order": 3} | ({"sqrt_s": 13000} if shape == "dijet" else {})
        signal = peak | {"shape": "crystal_ball", "low_tail": {"alpha": 1.3, "n": 3.7}}
        channels[shape] = counts | {"edges": edges, "signal": signal, "backgrounds": {"b": function}}
    config = {"points": {"m": {"from": 150, "to": 350, "count": 12, "log": True}}, "channels": channels}
    (folder / "scan.yaml").write_text(json.dumps(config))
    return folder / "scan.yaml"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the other processors are x86")
@pytest.mark.slow
def test_points_and_models_are_the_same_on_other_processors(tmp_path):
    configs = [every_kind(tmp_path), ROOT / "config/config.yaml", *sorted(ROOT.glob("config/examples/*.yaml"))]

    def digests(masks):
        command = [sys.executable, "-c", PRINT_DIGESTS, *configs]
        return subprocess.run(command, env=os.environ | masks, stdout=subprocess.PIPE, text=True, check=True).stdout

    here = digests({}).splitlines()
    assert len(here) > 100
    for name, masks in PROCESSORS.items():
        assert digests(masks).splitlines() == here, name


@pytest.mark.parametrize(
    ("name", "low", "high", "error"),
    [("exp", -700, 700, 5e-16), ("log", 1e-9, 3, 5e-16), ("log1p", -1e-9, 1e-9, 5e-16), ("erf", -5, 5, 1e-12)],
)
def test_functions_agree_with_the_c_library(name, low, high, error):
    x = np.random.default_rng(2).uniform(low, high, 5000)
    np.testing.assert_allclose(getattr(reproducible, name)(x), list(map(getattr(math, name), x)), rtol=error)


def test_functions_agree_with_numpy_at_their_edges():
    x = np.array([-np.inf, -1e300, -2.5, -2, -1, 0, 5e-324, 0.5, 1, 3, 1e300, np.inf, np.nan])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(reproducible.exp(x), np.exp(x), rtol=1e-15)
        np.testing.assert_allclose(reproducible.log(x), np.log(x), rtol=1e-15)
        np.testing.assert_allclose(reproducible.power(x[:, None], x), np.power(x[:, None], x), rtol=1e-12)
    assert reproducible.power(10.0, 11.0) == 1e11


def test_linear_algebra_agrees_with_lapack():
    matrix = np.random.default_rng(3).normal(size=(40, 9))
    correlation, singular = np.corrcoef(matrix.T), np.corrcoef(matrix[:5].T)
    upper, shifts = reproducible.cholesky(correlation), reproducible.cholesky(singular, pivoted=True)
    np.testing.assert_allclose(upper.T, np.linalg.cholesky(correlation), atol=1e-13)
    np.testing.assert_allclose(reproducible.triangular_inverse(upper), np.linalg.inv(upper), atol=1e-13)
    np.testing.assert_allclose(shifts.T @ shifts, singular, atol=1e-12)
    assert len(shifts) == 4
    solution = reproducible.least_squares(matrix[:, 1:], matrix[:, 0])
    np.testing.assert_allclose(solution, np.linalg.lstsq(matrix[:, 1:], matrix[:, 0])[0], atol=1e-13)
