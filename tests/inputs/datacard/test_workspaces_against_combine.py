"""Real and made-up cards with RooFit workspaces, against the values of Combine 10.6.0 on ROOT 6.38.

Where the two differ, a test makes Combine's mistake on purpose and then gets its numbers, or asks it another way.
"""

import csv

import numpy as np
import pytest
from made_up_cards import limits
from msgspec.structs import replace
from scipy.integrate import quad
from scipy.optimize import brentq, minimize
from scipy.special import ndtri

import limitscan
from limitscan.model.codec import digest
from limitscan.model.transforms.freeze import freeze

COLUMNS = ["observed", "expected_m2", "expected_m1", "expected", "expected_p1", "expected_p2"]
BANDS = ["68%", "95%"]
DIPHOTON, DIJET, H4MU = "made_up/diphoton.txt", "made_up/dijet.txt", "h4mu/Datacards/datacard_H2A4Mu_mA_{}_GeV.txt"
MONO_V = "monov/Datacards/HiggsInvisible/datacard_COMB_monoV.txt"
EDGE_OF_SEARCH = 1 + 4 / ndtri(0.975)  # Combine looks for its +2σ limit only up to this many medians


def rows(reference, table):
    return list(csv.DictReader((reference / "workspaces" / table).read_text().splitlines()))


def scan_of(reference, card, masses, **settings):
    channels = {"card": {"datacard": str(reference / "workspaces" / card), **settings}}
    return limitscan.load({"points": {"mass": masses}, "channels": channels})


def model_of(reference, card, mass, **settings):
    model = scan_of(reference, card, [mass], **settings).model()
    return freeze(model, ["lumiScale*"])


def profile(model, values, **fixed):
    best = limitscan.fit(model, fixed=fixed).nll
    return [2 * (limitscan.fit(model, fixed={"mu": mu, **fixed}).nll - best) for mu in values]


def profiles(reference, chosen):
    table = [row for row in rows(reference, "profiles.csv") if chosen(row["card"])]
    for card, mass in dict.fromkeys((row["card"], row["mass"]) for row in table):
        own = [row for row in table if (row["card"], row["mass"]) == (card, mass)]
        yield model_of(reference, card, mass), *([float(row[name]) for row in own] for name in ("mu", "q"))


def test_asymptotic_limits(reference):
    table, differences = rows(reference, "expected.csv"), set()
    for row in table:
        model = model_of(reference, row["card"], row["mass"])
        for column, value in zip(COLUMNS, limits(model, bands=BANDS), strict=True):
            if value != pytest.approx(float(row[column]), rel=float(row["tolerance"])):
                differences.add((row["card"], column))
        if row["card"] not in (DIPHOTON, DIJET):
            found = limitscan.discovery(model, calculator="asymptotic").significance
            assert found == pytest.approx(float(row["significance"]), abs=2e-3)
    assert len(table) == 17
    # The tests below show where each of these comes from.
    edges = {(row["card"], "expected_p2") for row in table if row["card"].startswith("h4mu")}
    known = {(DIPHOTON, "observed"), (H4MU.format("0.4000"), "expected_m2"), *edges, *((DIJET, c) for c in COLUMNS)}
    assert differences == known


def test_profiles(reference):
    found = list(profiles(reference, lambda card: card.startswith(("abcd", "h4mu"))))
    assert len(found) == 2
    for model, values, expected in found:
        assert profile(model, values) == pytest.approx(expected, abs=2e-4)


def test_combines_upper_band_for_four_muons_is_the_edge_of_its_search(reference):
    for row in (row for row in rows(reference, "expected.csv") if row["card"].startswith("h4mu")):
        assert float(row["expected_p2"]) / float(row["expected"]) == pytest.approx(EDGE_OF_SEARCH, rel=1e-3)


def test_combine_agrees_on_four_muons_once_its_asimov_data_are_not_random(reference):
    """They are 1,000 random events. With `--X-rtd TMCSO_AdaptivePseudoAsimov=0` they are bins, and it gives these."""
    ours = limits(model_of(reference, H4MU.format("0.4000"), 125), bands=BANDS)
    assert ours[:5] == pytest.approx([1.9828, 0.6368, 1.0920, 2.0537, 3.9376], rel=2e-3)


def test_the_lowest_band_for_four_muons_does_not_depend_on_the_nodes(reference, monkeypatch):
    from limitscan.inputs.roofit.pdfs import rows as nodes

    usual = limits(model_of(reference, H4MU.format("0.4000"), 125), bands=BANDS)
    monkeypatch.setattr(nodes, "_IN_SEVERAL", nodes._IN_SEVERAL._replace(order=4))
    assert limits(model_of(reference, H4MU.format("0.4000"), 125), bands=BANDS) == pytest.approx(usual, rel=2e-3)


def test_combine_misses_the_best_functions_of_the_diphoton_card(reference):
    """With the indices frozen at our choice, Combine gives these. They lie below its own free fits, for μ > 0."""
    model = model_of(reference, DIPHOTON, 127.5)
    ours = profile(model, [0, 2, 4], index_a=2, index_b=1)
    assert ours == pytest.approx([20.8138, 1.0790, 4.6738], abs=3e-3)
    ((_, values, free),) = profiles(reference, DIPHOTON.__eq__)
    lowest = profile(model, values)
    assert lowest[0] == pytest.approx(ours[0], abs=1e-3)
    assert all(np.subtract(lowest, lowest[0])[1:] < np.subtract(free, free[0])[1:])


def times_bin_widths(model):
    """Return the model as Combine builds it on ROOT 6.38, where a morphed RooDataHist's contents count as densities."""

    def widened(sample, widths):
        if sample.morphs is None:
            return sample
        morphs, total = sample.morphs, sample.yields.sum()
        nominal, up, down = (
            (shape := (sample.yields + move) * widths) * total / shape.sum(axis=-1, keepdims=True)
            for move in (0, morphs.bend + morphs.slope, morphs.bend - morphs.slope)
        )
        return replace(sample, yields=nominal, morphs=morphs.between(morphs.names, nominal, up=up, down=down))

    channels = (replace(c, samples=tuple(widened(s, np.diff(c.edges)) for s in c.samples)) for c in model.channels)
    return replace(model, channels=tuple(channels))


def test_combine_multiplies_the_mono_v_templates_by_their_bin_widths(reference):
    found = list(profiles(reference, lambda card: card.startswith("monov")))
    assert len(found) == 4
    for model, values, expected in found:
        ratios = np.add(profile(times_bin_widths(model), values), 2) / np.add(expected, 2)
        # One point is tested 5σ and more from its best fit, and there our minima are lower.
        assert ratios.max() < 1.002
        assert ratios.min() > (0.998 if expected[1] < 25 else 0.92)
    # With --use-HistPdf always it has the right templates, and a slightly different morph.
    assert profile(found[0][0], [0.5]) == pytest.approx([3.648], rel=0.02)


def test_combines_bins_do_not_add_up_to_the_dijet_yield(reference):
    """It divides the function at the bins' centres by its integral. Its Asimov data then do not fit back to μ = 0."""
    row = next(row for row in rows(reference, "expected.csv") if row["card"] == DIJET)
    model = model_of(reference, DIJET, row["mass"])
    (channel,) = model.channels
    signal, centres = channel.samples[0], channel.edges[:-1] + 10

    def function(x, p1, p2):
        return (1 - x / 13000) ** p1 * (x / 1300) ** -p2

    def fit(data, mu):
        def nll(x):
            lumi, jes, events, *powers = x * [1, 1, 450, 0.3, 0.06] + [0, 0, 2e5, 8, 5.2]
            inside = np.clip(jes, -1, 1)
            bend = (3 * inside**5 - 10 * inside**3 + 15 * inside) / 8 * signal.morphs.bend[0]
            peak = mu * 1.025**lumi * np.maximum(signal.yields + jes * (signal.morphs.slope[0] + bend), 0)
            means = events * 20 * function(centres, *powers) / quad(function, 1200, 4200, tuple(powers))[0] + peak
            fit.means = means * (events + peak.sum()) / means.sum()
            return events + peak.sum() - data.sum() - data @ np.log(means / data) + (lumi**2 + jes**2) / 2

        best = minimize(nll, np.zeros(5), method="SLSQP", tol=1e-9, options={"eps": 1e-4})
        return nll(best.x)

    fit(channel.observed, 0)
    asimov = fit.means
    null = fit(asimov, 0)
    median = brentq(lambda mu: 2 * (fit(asimov, mu) - null) - ndtri(0.975) ** 2, 2, 8, xtol=1e-3)
    assert median == pytest.approx(float(row["expected"]), rel=0.01)
    integrated = limits(model_of(reference, DIJET, row["mass"], integrate_bins=True), bands=BANDS)
    assert limits(model, bands=BANDS) == pytest.approx(integrated, rel=1e-3)


def test_the_scan_of_higgs_to_muons_is_smooth(reference):
    scan = scan_of(reference, "hmumu/card.txt", [121, 125, 130])
    models = [model for _, _, model in scan.models()]
    assert models[0].channels[0].samples[-1] is models[1].channels[0].samples[-1]
    medians = [limits(model, bands=BANDS)[3] for model in models]
    assert medians == pytest.approx([medians[1]] * 3, rel=0.1)
    assert medians[1] == pytest.approx(1.15, rel=0.2)  # Combine's, whose fits of this card often fail


def test_the_fit_of_higgs_to_charm_is_that_of_combines_authors(reference):
    channels = {"card": {"datacard": str(reference / "workspaces/hcc/card.txt"), "factors": {"zcc": "z"}}}
    scan = limitscan.load({"channels": channels, "parameters": {"z": {"value": 1, "from": -10, "to": 10}}})
    values = limitscan.fit(scan.model()).values
    assert [values["mu"], values["z"]] == pytest.approx([67.6, 0.537], rel=2e-3)


def test_four_muons_get_toys_by_default(reference):
    limit = limitscan.cls_limit(model_of(reference, H4MU.format("8.5000"), 125))
    assert limit.calculator == "toys"
    assert limit.expected[2] == pytest.approx(3, rel=0.03)  # the signal is one event, and has next to no background


def test_points_of_the_mono_v_plane_share_their_background(reference):
    channel = {"datacard": str(reference / "workspaces/monov_dm/datacard_COMB_monoV.txt")}
    channel["keywords"] = {"MASS": "800{m_med:04.0f}{m_dm:04.0f}"}
    scan = limitscan.load({"points": {"m_med": [1000, 2000], "m_dm": [100]}, "channels": {"card": channel}})
    first, second = (model for _, _, model in scan.models())
    for one, other in zip(first.channels, second.channels, strict=True):
        assert [a is b for a, b in zip(one.samples, other.samples, strict=True)] == [
            not s.is_signal for s in one.samples
        ]
    assert digest(second) == digest(scan_of(reference, "monov_dm/datacard_COMB_monoV.txt", [80020000100]).model())
