import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st
from made_up_spectra import expected_yields, limits, model_of
from scipy.stats import norm

import limitscan
from limitscan import InputError
from limitscan.inputs.channels.morphing import morph

EDGES = np.arange(300.0, 701, 2)
BACKGROUND = 300 * np.exp((300 - EDGES[:-1]) / 120)


def template(mass, shift=0.0):
    return (50 * np.diff(norm.cdf(EDGES, mass * (1 + shift), 0.02 * mass))).tolist()


def channel(signal, **rest):
    counts = np.random.default_rng(1).poisson(BACKGROUND).tolist()
    return {"observed": counts, "signal": signal, "backgrounds": {"b": BACKGROUND.tolist()}, **rest}


def simulated(masses):
    def by_mass(function):
        return {mass: function(mass) for mass in masses}

    uncertainties = {
        "efficiency": by_mass(lambda mass: f"{mass / 50}%"),
        "scale": {
            "up": by_mass(lambda mass: template(mass, 0.01)),
            "down": by_mass(lambda mass: template(mass, -0.01)),
        },
    }
    return {"yields": by_mass(template), "uncertainties": uncertainties}


@pytest.mark.parametrize("mass", [450, 500])
def test_morphed_templates_give_the_limits_of_the_true_ones(mass):
    morphed = model_of(channel(simulated([400, 600]) | {"interpolate": True}), mass)
    assert limits(morphed) == pytest.approx(limits(model_of(channel(simulated([mass])), mass)), rel=0.01)


def test_a_simulated_mass_keeps_its_template():
    model = model_of(channel(simulated([400, 500, 600]), interpolate=True), 500)
    assert model.channels[0].samples[0].yields.tolist() == template(500)


def test_nothing_is_extrapolated_or_interpolated_unasked():
    with pytest.raises(InputError, match=r"never extrapolated \(it is given from 400 to 600\)"):
        model_of(channel(simulated([400, 600]), interpolate=True), 601)
    with pytest.raises(InputError, match="has nothing for mass 500"):
        model_of(channel(simulated([400, 600])), 500)


def test_yields_go_by_their_logarithm_and_uncertainties_by_a_line():
    signal = {"yields": {100: 16, 300: 1}, "uncertainties": {"u": {100: "10%", 200: "30%", 400: "0%"}}}
    model = model_of({"observed": 0, "signal": signal, "backgrounds": {"b": 0}, "interpolate": True}, 150)
    assert expected_yields(model, 1.0, u=1) == pytest.approx([8 * 1.2])


def test_percentages_by_bin_move_with_the_peak():
    yields = {1: [4, 4, 0, 0, 0, 0], 5: [0, 0, 0, 0, 4, 4]}
    by_bin = {1: ["10%", "20%", *["0%"] * 4], 5: [*["0%"] * 4, "10%", "40%"]}
    signal = {"yields": yields, "uncertainties": {"u": by_bin}, "interpolate": True}
    model = model_of({"observed": [0] * 6, "signal": signal, "backgrounds": {"b": [0] * 6}}, 3)
    assert expected_yields(model, 1.0, u=1) == pytest.approx([0, 0, 4.4, 5.2, 0, 0])


def test_uneven_edges_are_the_axis_that_templates_move_along():
    signal = {"yields": {1: [6, 0, 0, 0], 9: [0, 0, 0, 6]}, "interpolate": True}
    spectrum = {"edges": [0, 1, 2, 8, 9], "observed": [0] * 4, "signal": signal, "backgrounds": {"b": [0] * 4}}
    assert expected_yields(model_of(spectrum, 2.5), 1.0) == pytest.approx([0, 3, 3, 0])


def test_a_dip_and_a_peak_both_move():
    first, second = np.array([-2.0, 3, 0, 0, 0, 0]), np.array([0, 0, 0, 0, -2.0, 3])
    assert morph(first, second, 0.5, np.arange(7.0)) == pytest.approx([0, 0, -2, 3, 0, 0])


histograms = st.lists(st.sampled_from([0.0, 0.0, 1e-30, 0.3, 1.0, 50.0]), min_size=8, max_size=8).filter(any)


@given(histograms, histograms, st.floats(0, 1))
def test_a_morph_has_the_mean_and_the_total_between_its_ends(first, second, fraction):
    first, second, edges = np.array(first), np.array(second), np.arange(9.0)
    between = morph(first, second, fraction, edges)
    start, end, mean = (np.average(edges[:-1], weights=histogram) for histogram in (first, second, between))
    assert between.min() >= 0
    assert between.sum() == pytest.approx(first.sum() ** (1 - fraction) * second.sum() ** fraction)
    assert mean == pytest.approx(start + fraction * (end - start), abs=0.5)
    assert morph(first, second, 0.0, edges) == pytest.approx(first, abs=1e-9)


def test_tables_files_and_histograms_offer_their_own_masses(tmp_path):
    rows = "".join(f"{mass},{y!r}\n" for mass in (400, 600) for y in template(mass))
    (tmp_path / "all.csv").write_text(f"mass,y\n{rows}")
    with uproot.recreate(tmp_path / "all.root") as file:
        for mass in (400, 600):
            file[f"signal/m{mass}"] = file[f"signal/m{mass}_up"] = (np.array(template(mass)), EDGES)
            np.savetxt(tmp_path / f"m{mass}.csv", template(mass), header="y", comments="")
    wanted = morph(np.array(template(400)), np.array(template(600)), 0.25, EDGES)
    for yields in (
        {"table": str(tmp_path / "all.csv"), "column": "y"},
        {"table": str(tmp_path / "m{mass}.csv"), "column": "y"},
        {"root": str(tmp_path / "all.root"), "histogram": "signal/m{mass}"},
    ):
        model = model_of(channel({"yields": yields, "interpolate": True}), 450)
        assert model.channels[0].samples[0].yields == pytest.approx(wanted, abs=1e-9)


def test_in_a_plane_each_row_has_its_own_neighbours(tmp_path):
    (tmp_path / "grid.csv").write_text("m1,m2,y\n100,0,16\n300,0,1\n100,50,9\n200,50,4\n300,50,1\n")
    signal = {"yields": {"table": str(tmp_path / "grid.csv"), "column": "y"}, "interpolate": "m1"}
    counting = {"observed": 0, "signal": signal, "backgrounds": {"b": 0}}
    scan = limitscan.load({"points": {"m1": [150, 200], "m2": [0, 50]}, "channels": {"c": counting}})
    assert [model.channels[0].samples[0].yields[0] for _, _, model in scan.models()] == pytest.approx([8, 6, 4, 4])


def test_a_peaks_width_and_yield_are_interpolated():
    def peak(signal):
        return model_of(channel({"shape": "gaussian"} | signal, edges=EDGES.tolist()), 450)

    between = peak({"width": {400: 8, 600: 12}, "yields": {400: 81, 600: 1}, "interpolate": True})
    assert expected_yields(between, 1.0) == pytest.approx(expected_yields(peak({"width": 9, "yields": 27}), 1.0))
