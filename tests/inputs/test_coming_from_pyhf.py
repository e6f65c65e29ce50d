"""Each row of the table "From pyhf" in docs/migrating.md, against pyhf itself."""

import json

import numpy as np
import pyhf
import pytest
from pytest import approx

import limitscan
from limitscan.inputs.summary import summarise

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver")  # in pyhf


def workspace(channel="SR", observed=(36, 11), modifier="jes"):
    """Return a made-up search."""
    signal = {"name": "signal", "data": [4, 6], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]}
    modifiers = [
        {"name": modifier, "type": "normsys", "data": {"hi": 1.15, "lo": 0.9}},
        {"name": "shape", "type": "histosys", "data": {"hi_data": [29, 9.5], "lo_data": [31, 6.5]}},
    ]
    return pyhf.Workspace(
        {
            "channels": [
                {"name": channel, "samples": [signal, {"name": "b", "data": [30, 8], "modifiers": modifiers}]}
            ],
            "observations": [{"name": channel, "data": list(observed)}],
            "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
            "version": "1.0.0",
        }
    )


def theirs(space):
    model = space.model()
    return space.data(model), model


@pytest.fixture
def imported(tmp_path):
    def entry(space, **more):
        path = tmp_path / f"{space.channels[0]}.json"
        path.write_text(json.dumps(space))
        return {"histfactory": str(path), **more}

    return entry


@pytest.fixture
def scan(imported):
    return limitscan.load({"channels": {"a": imported(workspace())}})


@pytest.mark.parametrize("mu", [0.5, 1, 2])
def test_hypotest(scan, mu):
    settings = {"return_expected_set": True, "calc_base_dist": "clipped_normal"}
    observed, expected = pyhf.infer.hypotest(mu, *theirs(workspace()), **settings)
    ours = limitscan.hypotest(scan.model(), mu, calculator="asymptotic")
    assert [ours.cls, *ours.expected] == approx(np.array([observed, *expected]), rel=2e-3)


@pytest.mark.slow
def test_toys(scan):
    np.random.seed(1)  # noqa: NPY002 (pyhf draws from this generator)
    # What calctype="toybased" runs. `hypotest` goes on to a step that fails with the present NumPy.
    toys = pyhf.infer.calculators.ToyCalculator(*theirs(workspace()), ntoys=1000, track_progress=False)
    tails = toys.pvalues(toys.teststatistic(1.2), *toys.distributions(1.2))[:2]
    ours = limitscan.hypotest(scan.model(), 1.2, calculator="toys", nuisances="frequentist", toys=20_000)
    for our, their in zip((ours.clsb, ours.clb), tails, strict=True):
        assert our == approx(their, abs=3 * np.sqrt(our * (1 - our) / 1000))


def test_upper_limit(scan):
    observed, expected = pyhf.infer.intervals.upper_limits.upper_limit(*theirs(workspace()))
    ours = limitscan.cls_limit(scan.model(), calculator="asymptotic")
    assert [ours.observed, *ours.expected] == approx(np.array([observed, *expected]), rel=1e-3)


def test_cls_without_a_limit(scan):
    row = limitscan.cls_limit(scan.model(), calculator="asymptotic", limit=False).tables()["limits"]
    observed, median = pyhf.infer.hypotest(1, *theirs(workspace()), return_expected=True)
    assert row["cls_observed"] + row["cls_expected"] == approx(np.array([observed, median]), rel=1e-3)


def test_discovery(scan):
    p0 = pyhf.infer.hypotest(0, *theirs(workspace()), test_stat="q0")
    assert limitscan.discovery(scan.model(), calculator="asymptotic").p0 == approx(p0, rel=1e-3)


def test_fixed_parameters(scan):
    data, model = theirs(workspace())
    cls = pyhf.infer.hypotest(1, data, model, fixed_params=[name == "jes" for name in model.config.par_names])
    assert limitscan.hypotest(scan.model(), 1, calculator="asymptotic", freeze=["jes"]).cls == approx(cls, rel=1e-3)


@pytest.mark.parametrize("new_names", [{}, {"jes": "jes_other"}])
def test_combine_and_rename(imported, new_names):
    first, second = workspace(), workspace("other", (24, 7))
    combined = pyhf.Workspace.combine(first, second.rename(modifiers=new_names), join="outer")
    channels = {"a": imported(first), "b": imported(second, rename=new_names)}
    model = limitscan.load({"channels": channels, "combinations": {"all": ["a", "b"]}}).model()
    cls = pyhf.infer.hypotest(1, *theirs(combined))
    assert limitscan.hypotest(model, 1, calculator="asymptotic").cls == approx(cls, rel=1e-3)


def test_inspect(scan):
    space = workspace()
    for name in (*space.channels, *space.samples, *(name for name, _ in space.modifiers if name != "mu")):
        assert name in summarise(scan)
