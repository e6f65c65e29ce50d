"""Bins, windows and events: which data a spectrum holds, and how it goes with the rest of a config."""

import numpy as np
import pytest
import uproot
from made_up_spectra import expected_yields, falling_events, limits, model_of
from scipy.optimize import minimize
from scipy.stats import norm

import limitscan
from limitscan import InputError
from limitscan.model.codec import digest
from limitscan.statistics.asimov import Analysis

EVENTS = falling_events(400)
PEAK = {"shape": "gaussian", "width": 2}
EXPONENTIAL = {"b": {"shape": "exponential"}}
UNBINNED = {"range": [100, 160], "observed": {"events": EVENTS.tolist()}, "signal": PEAK, "backgrounds": EXPONENTIAL}
BINNED = UNBINNED | {"edges": {"from": 100, "to": 160, "step": 1}}
COUNTS = np.histogram(EVENTS, np.arange(100, 161))[0]


def test_the_unbinned_likelihood_is_the_marked_poisson_one():
    def nll(p, mu):
        total, length = 400 * p[0], 30 * p[1]
        background = total * np.exp((100 - EVENTS) / length) / length / (1 - np.exp(-60 / length))
        return total + mu - np.log(background + mu * norm.pdf(EVENTS, 125, 2)).sum()

    profile = Analysis(model_of(UNBINNED)).data
    wanted = minimize(nll, [1, 1], (30,)).fun - minimize(nll, [1, 1], (0,)).fun
    assert profile.at(30.0).nll - profile.at(0.0).nll == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("background", [EXPONENTIAL, {"b": {"shape": "bernstein", "order": 2}}])
def test_unbinned_is_the_limit_of_fine_bins(background):
    signal = PEAK | {"scale_uncertainties": {"scale": "0.5%"}, "resolution_uncertainties": {"smear": "10%"}}
    channel = UNBINNED | {"signal": signal, "backgrounds": background}
    coarse, fine = (limits(model_of(channel | {"edges": {"from": 100, "to": 160, "step": s}})) for s in (4, 0.01))
    assert fine == pytest.approx(limits(model_of(channel)), rel=1e-3)
    assert coarse != pytest.approx(fine, rel=1e-2)


def test_unbinned_toys_agree_with_finely_binned_ones():
    channel = UNBINNED | {"observed": {"events": falling_events(25).tolist()}}
    fine = channel | {"edges": {"from": 100, "to": 160, "step": 0.5}}
    results = [limitscan.cls_limit(model_of(c), calculator="toys") for c in (channel, fine)]
    assert results[0].observed == pytest.approx(results[1].observed, rel=0.08)
    assert results[0].expected[2] == pytest.approx(results[1].expected[2], rel=0.08)


def test_nodes_follow_a_function_that_falls_steeply():
    events = np.random.default_rng(1).exponential(0.5, 500)
    model = model_of(UNBINNED | {"range": [0, 200], "observed": {"events": events.tolist()}})
    analysis, (channel,) = Analysis(model), model.channels
    density = analysis.likelihood.expected(analysis.data.at(0.0).x)
    rows = channel.observed > 0
    assert density[rows] == pytest.approx(500 / events.mean() * np.exp(-channel.positions[rows] / events.mean()), 2e-3)


def test_templates_as_densities_give_the_binned_result():
    templates = {
        "edges": [100, 110, 130, 160],
        "observed": {"events": EVENTS.tolist()},
        "signal": [2, 9, 1],
        "backgrounds": {
            "b": {"yields": [130, 160, 110], "uncertainties": {"u": {"up": [140, 160, 100], "down": [125, 160, 120]}}}
        },
    }
    assert limits(model_of(templates | {"unbinned": True})) == pytest.approx(limits(model_of(templates)), rel=1e-4)


def test_without_events_the_limit_is_three():
    model = model_of(UNBINNED | {"observed": {"events": []}})
    assert limitscan.cls_limit(model).observed == pytest.approx(2.996, rel=0.06)


def test_events_in_any_order_or_as_a_histogram_are_one_model():
    assert digest(model_of(BINNED)) == digest(model_of(BINNED | {"observed": COUNTS.tolist()}))
    shuffled = {"observed": {"events": [170.0, *EVENTS[::-1].tolist(), 3.0]}}
    assert digest(model_of(UNBINNED | shuffled)) == digest(model_of(UNBINNED))


def test_a_repeated_event_counts_each_time():
    repeated, apart = ({"observed": {"events": [*EVENTS, *(125 + step * np.arange(9))]}} for step in (0, 1e-7))
    assert limits(model_of(UNBINNED | repeated)) == pytest.approx(limits(model_of(UNBINNED | apart)), rel=1e-4)


def test_rebin_and_range_equal_a_channel_written_that_way():
    fine = {
        "edges": [0, 1, 2, 3, 4, 5, 6, 7],
        "rebin": 2,
        "range": [2, 7],
        "observed": [90, 90, 20, 11, 9, 8, 3],
        "signal": [0, 0, 1, 2, 3, 1, 1],
        "backgrounds": {
            "b": {
                "yields": [1, 1, 15, 15, 10, 5, 4],
                "mc_errors": [1, 1, 3, 4, 0.6, 0.8, 1],
                "uncertainties": {"u": ["0%", "0%", "10%", "20%", "10%", "40%", "5%"]},
            }
        },
    }
    merged = {"yields": [30, 15, 4], "mc_errors": [5, 1, 1], "uncertainties": {"u": ["15%", "20%", "5%"]}}
    by_hand = {"observed": [31, 17, 3], "signal": [3, 4, 1], "backgrounds": {"b": merged}}
    assert limits(model_of(fine)) == pytest.approx(limits(model_of(by_hand)), rel=1e-6)


@pytest.mark.parametrize("channel", [BINNED, UNBINNED])
@pytest.mark.parametrize(
    ("window", "ends"), [([-10, 12], [115, 137]), (["-8%", "+8%"], [115, 135]), ([-40, 5], [100, 130])]
)
def test_a_window_is_a_range_about_the_mass(channel, window, ends):
    sliding, fixed = model_of(channel | {"window": window}), model_of(channel | {"range": ends})
    assert limits(sliding) == pytest.approx(limits(fixed), rel=1e-6)


def test_a_column_called_mass_is_not_the_axis(tmp_path):
    spectrum, events, bare = (str(tmp_path / name) for name in ("spectrum.txt", "events.csv", "events.txt"))
    rows = "".join(f"{100.5 + i}\t{count}\n" for i, count in enumerate(COUNTS))
    (tmp_path / "spectrum.txt").write_text(f"mass count\n{rows}")
    np.savetxt(events, EVENTS, header="mass", comments="")
    np.savetxt(bare, EVENTS)
    from_table = {"observed": {"table": spectrum, "column": "count"}, "edges": {"table": spectrum, "centres": "mass"}}
    assert digest(model_of(BINNED | from_table)) == digest(model_of(BINNED))
    template = {"backgrounds": {"b": from_table["observed"]}}
    assert model_of(BINNED | template, blind=True).channels[0].samples[1].yields.tolist() == COUNTS.tolist()
    for source in ({"table": events, "column": "mass"}, {"table": bare}):
        assert digest(model_of(UNBINNED | {"observed": {"events": source}})) == digest(model_of(UNBINNED))


def test_a_root_histogram_gives_edges_and_counts(tmp_path):
    with uproot.recreate(tmp_path / "data.root") as file:
        file["mass"] = (COUNTS.astype(float), np.arange(100.0, 161))
    histogram = {"root": str(tmp_path / "data.root"), "histogram": "mass"}
    assert digest(model_of(BINNED | {"observed": histogram, "edges": histogram})) == digest(model_of(BINNED))


EXPECTED = {"backgrounds": {"b": {"shape": "exponential", "yields": 400, "parameters": [-1 / 30]}}}


@pytest.mark.parametrize("channel", [BINNED, UNBINNED, UNBINNED | {"window": [-15, 15]}])
def test_blinded_data_leave_no_trace(channel):
    other = {"observed": {"events": [125.0] * 30}}
    blind = model_of(channel | EXPECTED, blind=True)
    assert digest(blind) == digest(model_of(channel | EXPECTED | other, blind=True))
    assert limits(blind) == pytest.approx(limits(model_of(channel | EXPECTED), expected="prefit")[1:], rel=1e-4)
    with pytest.raises(InputError, match="no data to fit the function to"):
        model_of(channel, blind=True)


@pytest.mark.parametrize("channel", [BINNED, UNBINNED])
def test_a_projection_is_the_channel_with_more_of_everything(channel):
    more = {"signal": PEAK | {"yields": 9}, "backgrounds": {"b": EXPECTED["backgrounds"]["b"] | {"yields": 3600}}}
    projected = limits(model_of(channel | EXPECTED | {"scale": 9}))
    assert projected == pytest.approx(limits(model_of(channel | more, blind=True)), rel=1e-4)


def test_every_kind_goes_into_one_likelihood():
    lumi = {"uncertainties": {"lumi": "5%"}}
    channels = {
        "events": UNBINNED | {"signal": PEAK | lumi},
        "bins": BINNED | {"signal": PEAK | lumi},
        "rate": {"observed": 3, "sigma": 9, "signal": {"yields": 1} | lumi},
        "count": {"observed": 80, "signal": {"yields": 1} | lumi, "backgrounds": {"b": 75}},
    }

    def rise(names):
        scan = limitscan.load({"points": {"mass": [125]}, "channels": {name: channels[name] for name in names}})
        profile = Analysis(limitscan.model.transforms.freeze.freeze(scan.model(), ["lumi"])).data
        return profile.at(12.0).nll - profile.at(0.0).nll

    assert rise(channels) == pytest.approx(sum(rise([name]) for name in channels), abs=1e-5)


def test_a_resonant_background_is_not_taken_for_the_continuum():
    events = [*EVENTS, *np.random.default_rng(2).normal(110, 2, 4000)]
    backgrounds = EXPONENTIAL | {"z": PEAK | {"position": 110, "yields": 4000}}
    model = model_of(BINNED | {"observed": {"events": events}, "backgrounds": backgrounds})
    assert expected_yields(model).sum() == pytest.approx(4400, rel=0.02)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observed": [1, 2, 3]}, "has 3 bins, but the channel's edges make 60"),
        ({"signal": [1, 2]}, "signal has 2 bins, but the channel's edges make 60"),
        ({"edges": [100, 130, 120]}, "120 comes after 130"),
        ({"edges": {"from": 100, "to": 160, "step": 7}}, "do not end at 160"),
        ({"edges": None, "observed": [1, 2]}, "observed: {events"),
        ({"range": [0.1, 0.16]}, "holds none of the spectrum"),
        ({"observed": {"events": [124000, 126000]}}, "Check their unit"),
        ({"range": [160, 100]}, "low end first"),
        ({"window": 15}, "give two ends"),
        ({"window": [110, 140]}, "Fixed ends are a `range`"),
        ({"window": [-1, 1]}, "2 bins for 2 parameters"),
        ({"signal": {"shape": "gauss", "width": 2}}, "Did you mean gaussian"),
        ({"signal": PEAK | {"width": 0}}, "must be above 0"),
        ({"signal": PEAK | {"shape": "voigt"}}, "natural_width"),
        ({"signal": PEAK | {"shape": "crystal_ball", "low_tail": {"alpha": 1, "n": 1}}}, "no finite area"),
        ({"signal": PEAK | {"uncertainties": {"u": {"sigma": 1}}}}, "as percentages"),
        ({"signal": PEAK | {"scale_uncertainties": {"u": 0.01}}}, "ambiguous"),
        ({"signal": {"shape": "exponential"}}, "a signal is a template or"),
        ({"backgrounds": {"b": {"shape": "bernstein"}}}, "order is missing"),
        ({"backgrounds": {"b": {"shape": "dijet", "sqrt_s": 13}}}, "Give both in one unit"),
        ({"backgrounds": EXPONENTIAL | {"c": {"shape": "power_law"}}}, "Keep one"),
        ({"backgrounds": {"b": [0] * 60}, "unbinned": True, "signal": [0] * 59 + [1]}, "where none is expected"),
        ({"backgrounds": {"b": {"yields": [5] * 60, "mc_errors": "9%"}}, "unbinned": True}, "mc_errors: false"),
    ],
)
def test_a_mistake_is_named(change, message):
    with pytest.raises(InputError, match=message):
        model_of(BINNED | change)


@pytest.mark.slow
def test_a_million_events_give_the_limits_of_fine_bins(tmp_path):
    np.savetxt(tmp_path / "events.txt", falling_events(1_000_000))
    channel = UNBINNED | {"observed": {"events": {"table": str(tmp_path / "events.txt")}}}
    fine = channel | {"edges": {"from": 100, "to": 160, "step": 0.005}}
    assert limits(model_of(channel)) == pytest.approx(limits(model_of(fine)), rel=2e-3)
