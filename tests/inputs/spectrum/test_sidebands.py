"""Blinding a range of a spectrum."""

from pathlib import Path

import numpy as np
import pytest
from made_up_spectra import falling_events, limits, model_of
from pipeline.support import run_here, write
from pytest import approx
from scipy.optimize import minimize
from scipy.special import ndtr

import limitscan
from limitscan.inputs.summary import summarise
from limitscan.model.codec import digest

CARD = Path(__file__).parents[2] / "samples/templates.txt"
BLIND = [{"channel": "c", "range": [120, 130]}]
EDGES = np.arange(100.0, 161.0, 2)
SAMPLES = {
    "signal": {"shape": "gaussian", "yields": 20, "width": 1.5},
    "backgrounds": {"continuum": {"shape": "exponential"}},
}


def channel(events, form):
    if form == "unbinned":
        return {"range": [100, 160], "unbinned": True, "observed": {"events": events.tolist()}, **SAMPLES}
    observed = {"events": events.tolist()} if form == "events" else np.histogram(events, EDGES)[0].tolist()
    return {"edges": EDGES.tolist(), "observed": observed, **SAMPLES}


def with_a_peak(events):
    return np.append(events, np.linspace(120, 129.9, 90))


@pytest.mark.parametrize("form", ["counts", "events", "unbinned"])
def test_the_model_does_not_depend_on_the_hidden_data(form):
    events = falling_events(1500)
    others = (with_a_peak(events), events[(events < 120) | (events > 130)])
    assert len({digest(model_of(channel(some, form), blind=BLIND)) for some in (events, *others)}) == 1
    assert digest(model_of(channel(events[1:], form), blind=BLIND)) != digest(
        model_of(channel(events, form), blind=BLIND)
    )


@pytest.mark.parametrize("form", ["counts", "unbinned"])
def test_expected_limits_are_those_of_the_sidebands_fit(form):
    events = falling_events(1500)
    sides = events[(events < 120) | (events > 130)]

    def integral(p, x):
        return -np.exp(p[0] - p[1] * (x - 100) / 30) * 30 / p[1]

    def of_sidebands(p):
        return (
            np.diff(integral(p, np.array([100, 120, 130, 160])))[::2].sum() - (p[0] - p[1] * (sides - 100) / 30).sum()
        )

    edges = EDGES if form == "counts" else np.linspace(100, 160, 1201)
    fitted = minimize(of_sidebands, [4, 1], method="Nelder-Mead", tol=1e-9).x
    asimov, signal = np.diff(integral(fitted, edges)), 20 * np.diff(ndtr((edges - 125) / 1.5))
    limit = limitscan.cls_limit(model_of(channel(with_a_peak(events), form), blind=BLIND), calculator="asymptotic")

    def q(p):
        mean = np.diff(integral(p, edges)) + limit.expected[2] * signal
        return 2 * np.sum(mean - asimov - asimov * np.log(mean / asimov))

    assert (limit.observed, limit.mu_hat, limit.cls_observed, limit.expected_from) == (None, None, None, "postfit")
    assert minimize(q, fitted, method="Nelder-Mead", tol=1e-9).fun == approx(1.96**2, rel=0.002)


def test_toys_agree_with_the_formulae():
    model = model_of(channel(falling_events(4000), "counts"), blind=BLIND)
    assert limits(model, calculator="toys")[2] == approx(limits(model)[2], rel=0.06)


@pytest.mark.parametrize("form", ["counts", "unbinned"])
def test_every_file_of_a_run_is_the_same_whatever_the_hidden_data(tmp_path, form):
    def published(name, events):
        methods = {"cls": {"calculator": "asymptotic"}, "discovery": {"calculator": "asymptotic"}, "f_test": {}}
        methods |= {"diagnostics": {"parts": ["yields", "goodness_of_fit"], "toys": 20}}
        config = {"points": {"mass": [110, 125]}, "channels": {"c": channel(events, form)}, "methods": methods}
        path = write(tmp_path / name, config | {"blind": BLIND, "figures": {"formats": ["png"]}})
        run_here(path, out := tmp_path / name / "out", draw=True)
        paths = (path.relative_to(out) for path in out.rglob("*") if path.is_file())
        files = {str(path): (out / path).read_bytes() for path in paths if path.parts[0][0] != "."}
        return files | {"check": summarise(limitscan.load(path))}

    events = falling_events(800)
    one = published("one", events)
    assert one == published("other", with_a_peak(events))
    assert "figures/postfit_c_mass_125.png" in one and "blind from 120 to 130" in one["check"]


def test_a_bin_of_a_card_that_reaches_into_the_range_is_hidden_whole():
    config = {"points": {"mass": [250]}, "channels": {"card": {"datacard": str(CARD)}}}
    seen = limitscan.load(config).model().channels
    middle = float(seen[0].edges[1:3].mean())
    hidden = limitscan.load(config | {"blind": {"channel": "ee", "range": [middle, float(seen[0].edges[3])]}}).model()
    assert np.flatnonzero(np.isnan(hidden.channels[0].observed)).tolist() == [1, 2]
    assert hidden.is_blind and (hidden.channels[1].observed == seen[1].observed).all()


@pytest.mark.parametrize(
    ("blind", "message"),
    [
        ({"channel": "c", "range": [120e3, 130e3]}, "has no bin from 120000 to 130000"),
        ({"channel": "d", "range": [120, 130]}, "d matches nothing"),
        ({"channel": "c", "range": [130, 120]}, "low end first"),
        ({"channel": "c", "ranges": [120, 130]}, "unknown key ranges"),
        ({"channel": "c", "range": [102, 160]}, "1 bins that are not blinded"),
    ],
)
def test_a_slip_in_the_range_is_refused(blind, message):
    with pytest.raises(limitscan.InputError, match=message):
        model_of(channel(falling_events(500), "counts"), blind=[blind])


def test_a_count_has_no_range():
    with pytest.raises(limitscan.InputError, match="no edges"):
        model_of({"observed": 3, "signal": 1, "backgrounds": {"b": 2}}, blind=BLIND)
