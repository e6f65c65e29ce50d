"""Combine's own cards, against the values of Combine 10.6.0."""

import csv

import numpy as np
import pytest
from made_up_cards import limits
from scipy.optimize import brentq
from scipy.special import ndtri

import limitscan
from limitscan.fitting.objective import Minimiser
from limitscan.fitting.profile import Profile
from limitscan.likelihood.likelihood import Likelihood

COLUMNS = ["observed", "expected_m2", "expected_m1", "expected", "expected_p1", "expected_p2"]
BANDS = ["68%", "95%"]
TAU_TAU = "cms_htt/combined.txt"
# Combine looks for its +2σ limit only up to the median plus 4σ, with σ = median / 1.96.
EDGE_OF_SEARCH = 1 + 4 / ndtri(0.975)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def model_of(reference, card, mass):
    channels = {"card": {"datacard": str(reference / "combine" / card)}}
    return limitscan.load({"points": {"mass": [mass]}, "channels": channels}).model()


def test_asymptotic_limits(reference):
    table = rows(reference / "combine/expected.csv")
    differences = {}
    for row in table:
        ours = limits(model_of(reference, row["card"], row["mass"]), bands=BANDS)
        for column, value in zip(COLUMNS, ours, strict=True):
            if row[column] and value != pytest.approx(float(row[column]), rel=float(row["tolerance"])):
                differences[row["card"], row["mass"], column] = value
    assert len(table) > 50
    # The next two tests show where these four come from.
    differences.pop((TAU_TAU, "3200", "expected_m2"), None)
    assert set(differences) == {(TAU_TAU, mass, "expected_p2") for mass in ("2300", "2900", "3200")}


def asimov_statistic(likelihood, x):
    profile = Profile(Minimiser(likelihood), likelihood.asimov(x), x)
    return lambda mu: 2 * (profile.at(mu).nll - profile.at(0.0).nll)


def band_statistic(probability):
    return (ndtri(probability) - ndtri(0.05 * probability)) ** 2


def heaviest(reference, count):
    return [row for row in rows(reference / "combine/expected.csv") if row["card"] == TAU_TAU][-count:]


def test_combines_upper_band_at_high_mass_is_the_edge_of_its_search(reference):
    for row in heaviest(reference, 3):
        theirs = float(row["expected_p2"])
        assert theirs == pytest.approx(EDGE_OF_SEARCH * float(row["expected"]), rel=5e-4)
        likelihood = Likelihood(model_of(reference, TAU_TAU, row["mass"]))
        fit = Profile(Minimiser(likelihood), likelihood.observed, likelihood.nominal()).at(0.0)
        assert asimov_statistic(likelihood, fit.x)(theirs) < band_statistic(0.975) - 0.5


def test_combines_lower_band_at_high_mass_is_within_reach_of_a_slightly_worse_fit(reference):
    """The limit follows the background in the last b-tagged bin, which is empty and hardly constrains it."""
    (row,) = heaviest(reference, 1)
    model = model_of(reference, TAU_TAU, row["mass"])
    likelihood = Likelihood(model)
    minimiser, nudged = Minimiser(likelihood), likelihood.observed.copy()
    nudged[model.channels[0].n_bins + model.channels[1].n_bins - 1] = 0.07
    best = Profile(minimiser, likelihood.observed, likelihood.nominal()).at(0.0).x
    worse = Profile(minimiser, nudged, best).at(0.0).x
    assert 0 < np.diff(likelihood.nll(likelihood.observed, np.array([best, worse]))).item() < 0.03

    def lower_band(x):
        statistic = asimov_statistic(likelihood, x)
        return brentq(lambda mu: statistic(mu) - band_statistic(0.025), 1e-3, 3e-3, rtol=1e-4)

    assert lower_band(best) < float(row["expected_m2"]) < lower_band(worse)


def test_every_other_card_runs(reference):
    folder = reference / "combine"
    cards = {path.relative_to(folder).as_posix() for path in folder.rglob("*.txt")}
    cards -= {row["card"] for row in rows(folder / "expected.csv")}
    parametric = "tutorials/shapes/simple-shapes-parametric.txt"  # its workspace is with the others
    for card in sorted(cards - {parametric}):
        mass = 130 if "hwws.130" in card else 125 if "/125/" in card else 200
        observed, *expected = limits(model_of(reference, card, mass))
        assert 0 < observed < np.inf, card
        assert expected == sorted(expected), card


def test_the_same_shapes_as_a_table_and_as_histograms(reference):
    table, root = (model_of(reference, f"tutorials/shapes/simple-shapes-{kind}.txt", 120) for kind in ("df", "TH1"))
    assert limits(table) == pytest.approx(limits(root), rel=1e-5)


def test_every_mass_of_the_tau_tau_scan_has_a_limit(reference):
    scan = limitscan.load(reference / "combine/cms_htt/scan.yaml")
    results = [limitscan.cls_limit(model, calculator="asymptotic") for _, _, model in scan.models()]
    assert [result.status for result in results] == ["ok"] * 28


def test_toys(reference):
    for row in rows(reference / "toys.csv"):
        settings = {key: row[key] for key in ("statistic", "nuisances")}
        model = model_of(reference, row["card"], row["mass"])
        result = limitscan.hypotest(model, mu=float(row["mu"]), calculator="toys", toys=20_000, seed=1, **settings)
        assert abs(result.cls - float(row["cls"])) < 3 * np.hypot(result.cls_error, float(row["error"])), row
