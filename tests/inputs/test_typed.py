"""Typed channels give the yields that the manual says."""

from contextlib import suppress

import numpy as np
import pytest
import uproot
from by_hand import expected, refusal, scan_in
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from limitscan import InputError, counting, load
from limitscan.model.codec import digest
from limitscan.model.spec import Poisson


def config(background, observed="[9, 4]", signal="[1, 1]", more=""):
    channel = f"{{observed: {observed}, signal: {signal}, backgrounds: {{b: {background}}}{more}}}"
    return f"points: {{mass: [500]}}\nchannels:\n  sr: {channel}\n"


def with_uncertainty(spelling):
    return config(f"{{yields: [10, 4], uncertainties: {{u: {spelling}}}}}")


@pytest.mark.parametrize(
    ("spelling", "at", "yields"),
    [
        ("10%", 1, [11, 4.4]),
        ("10 %", -1, [10 / 1.1, 4 / 1.1]),
        ("±10%", 0.3, [10 * 1.1**0.3, 4 * 1.1**0.3]),
        ("-10%", 1, [9, 3.6]),
        ("{relative: 0.1}", 2, [12.1, 4.84]),
        ("{500: 10%, 600: 50%}", 1, [11, 4.4]),
        ("[10%, 50%]", -0.5, [10 / 1.1**0.5, 4 / 1.5**0.5]),
        ("{up: +8%, down: -6%}", 1, [10.8, 4.32]),
        ("{up: +8%, down: −6%}", -2, [10 * 0.94**2, 4 * 0.94**2]),
        ("{up: [+8%, +1%], down: [-6%, -50%]}", -2, [10 * 0.94**2, 1]),
        ("{up: [11, 5], down: [9.5, 2]}", 1, [11, 5]),
        ("{up: [11, 5], down: [9.5, 3]}", -2, [9, 2]),
        ("{sigma: [1, 3]}", 0.5, [10.5, 5.5]),
        ("{sigma: [1, 3]}", -2, [8, 0]),
        ("{sigma: 10%}", -2, [8, 3.2]),
        ("{control_events: 20}", 1.5, [15, 6]),
        ("free", 30, [300, 120]),
    ],
)
def test_uncertainty_forms(tmp_path, spelling, at, yields):
    model = scan_in(tmp_path, with_uncertainty(spelling)).model()
    assert expected(model, u=at) == approx(yields)
    assert expected(model, mu=2) == approx([12, 6])


def test_percentages_by_bin_stay_log_normal_beside_a_shape_and_mc_errors(tmp_path):
    sample = "{yields: [10, 4], mc_errors: [1, 1], uncertainties: {u: [10%, 50%], s: {up: [11, 5], down: [9, 3]}}}"
    model = scan_in(tmp_path, config(sample)).model()
    per_bin = {("sr", "mc_errors_sr"): np.array([2, 3])}
    assert expected(model, per_bin=per_bin, u=2, s=1) == approx([2 * 11 * 1.1**2, 3 * 5 * 1.5**2])


@pytest.mark.parametrize(
    ("spelling", "words"),
    [
        ("0.1", "ambiguous. Write 10%"),
        ("1.1", "ambiguous"),
        ("{500: 0.1}", "ambiguous"),
        ("1.08/0.94", "up: +8%"),
        ("{up: 8%, down: 6%}", "needs a sign"),
        ("{up: +8%, down: [9, 3]}", "both as"),
        ("{up: +8%}", "u.down is missing"),
        ("{up: +8%, down: -100%}", "above -100%"),
        ("{sigma: 0.8}", "has 1 bins, but yields has 2"),
        ("{sigma: [1, -1]}", "negative in bin 2"),
        ("{sigam: 1}", "Did you mean sigma?"),
        ("{relative: 0.1, sigma: 1}", "unknown key sigma"),
        ("{control_events: 0}", "transfer"),
        ("[10%, 0.2]", "mixes"),
    ],
)
def test_unclear_uncertainties_are_refused(tmp_path, spelling, words):
    message = refusal(tmp_path, with_uncertainty(spelling))
    assert message.startswith("scan.yaml: channels.sr.backgrounds.b.uncertainties.u")
    assert words in message


@pytest.mark.parametrize("spelling", [{"up": 1.08, "down": 0.94}, {"up": 4, "down": -3}])
def test_factors_or_shifts_are_not_taken_for_yields(spelling):
    with pytest.raises(InputError, match="would be the yields"):
        counting(observed=50, background=50, background_uncertainty=spelling)


def test_control_counts(tmp_path):
    model = counting(observed=3, background=2, background_uncertainty={"control_events": 20})
    assert model.parameters["background"].constraint == Poisson(20, 20)
    model = counting(observed=3, background=0, background_uncertainty={"control_events": 0, "transfer": 0.1})
    assert model.parameters["background"].constraint == Poisson(0, 1)
    assert (expected(model), expected(model, background=2)) == approx((0, 0.2))
    (per_bin,) = scan_in(tmp_path, with_uncertainty("{control_events: [50, 8]}")).model().channels[0].per_bin
    assert (per_bin.kind, per_bin.samples, list(per_bin.size)) == ("poisson", (1,), [50, 8])


def test_mc_errors_are_one_factor_a_bin_for_the_samples_that_have_them(tmp_path):
    samples = "{yields: [6, 0], mc_errors: [0.3, 0]}, c: [1, 1], d: {yields: [4, 0], mc_errors: 10%}"
    (per_bin,) = scan_in(tmp_path, config(samples)).model().channels[0].per_bin
    assert per_bin.samples == (1, 3)
    assert per_bin.size == approx([0.05, 0])


def test_one_name_cannot_be_two_kinds_of_parameter(tmp_path):
    samples = "{yields: [6, 1], uncertainties: {u: 5%}}, c: {yields: [1, 1], uncertainties: {u: free}}"
    assert "c.uncertainties.u is of another kind" in refusal(tmp_path, config(samples))


def test_a_projection_scales_yields_and_control_counts_and_has_no_data(tmp_path):
    sample = "{yields: [10, 4], mc_errors: [1, 1], uncertainties: {s: {sigma: [1, 1]}, c: {control_events: 20}}}"
    model = scan_in(tmp_path, config(sample, more=", scale: 3")).model()
    assert model.is_blind
    assert expected(model, mu=1, s=1) == approx([36, 18])
    assert model.parameters["c"].constraint == Poisson(60, 60)
    assert model.channels[0].per_bin[0].size == approx([0.1, 0.25])
    unscaled = [scan_in(tmp_path, config(sample, more=more)).model() for more in ("", ", scale: 1")]
    assert digest(unscaled[0]) == digest(unscaled[1])


def test_only_the_chosen_signals_count():
    channel = {"observed": 1, "signals": {"ggH": 1, "qqH": 10, "bbH": 100}, "backgrounds": {"b": 0.5}}
    assert expected(load({"channels": {"sr": channel}}).model(), mu=1) == approx([111.5])
    assert expected(load({"channels": {"sr": channel | {"only_signals": ["gg*", "bbH"]}}}).model(), mu=1) == approx(
        [101.5]
    )
    with pytest.raises(InputError, match=r"only_signals: ggh matches nothing\. Did you mean ggH"):
        load({"channels": {"sr": channel | {"only_signals": "ggh"}}})


def test_a_point_is_the_same_whichever_points_were_built_before_it(tmp_path):
    signal = "{yields: {1: [1, 2], 2: [3, 4]}, uncertainties: {a: [5%, 9%], b: {up: +3%, down: -1%}}}"
    text = config("[5, 5]", signal=signal).replace("[500]", "[1, 2]")
    models = [model for _, _, model in scan_in(tmp_path, text).models()]
    assert digest(models[1]) == digest(scan_in(tmp_path, text).model(mass=2)) != digest(models[0])
    assert models[0].channels[0].samples[1] is models[1].channels[0].samples[1]


def test_root_histograms_bring_the_errors_that_they_store(tmp_path):
    axis = uproot.writing.identify.to_TAxis("xaxis", "", 2, 0.0, 2.0)
    contents, variances = np.array([0, 10.0, 4.0, 0]), np.array([0, 1.0, 0.16, 0])
    with uproot.recreate(tmp_path / "h.root") as file:
        file["sig_500"] = (np.array([1.0, 2.0]), np.arange(3.0))
        file["b"] = uproot.writing.identify.to_TH1x("b", "", contents, 14, 14, 14, 0, 0, variances, axis)
    signal, background = "{root: h.root, histogram: 'sig_{mass}'}", "{root: h.root, histogram: b}"
    model = scan_in(tmp_path, config(background, signal=signal)).model()
    assert digest(model) == digest(
        scan_in(tmp_path, config("{yields: [10, 4], mc_errors: [1, 0.4]}", signal="[1, 2]")).model()
    )
    assert scan_in(tmp_path, config(f"{{yields: {background}, mc_errors: false}}")).model().channels[0].per_bin == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (config("[1, 1, 1]"), "channels.sr.backgrounds.b has 3 bins, but observed has 2."),
        (config("[1, 0]", signal="[1, 0]"), "channel sr, bin 2, mass 500: 4 events observed where signal and"),
        (config("[1, -2]"), "channel sr, bin 2, mass 500: the backgrounds add up to -2"),
        (config("[1, 1]", signal="{600: [1, 1]}"), "channels.sr.signal has nothing for mass 500"),
        (config("[1, 1]", signal="{500: [1, 1], 500.0: [2, 2]}"), "gives mass 500.0 twice"),
        (config("[1, 1]", signal="{500: [1, .inf]}"), "signal: at 500: bin 2: '.inf' is not a finite number"),
        (config("1", "1", signal="{500: 1,5}"), "write decimals with a point"),
        (config("1", "1", signal="{500:1.5}"), "a space after each colon"),
        (config("{yeilds: [1, 1]}"), "Did you mean yields?"),
        (config("{yields: [1, 1], uncertainty: {a: 5%}}"), "Did you mean uncertainties?"),
        (config("[10%, 10%]"), "cannot be a percentage"),
        (config("[1, 1]", observed="[1, true]"), "observed: bin 2: 'true' is not a finite number"),
    ],
)
def test_messages_say_where(tmp_path, text, message):
    assert message in refusal(tmp_path, text)


@pytest.mark.parametrize(
    ("backgrounds", "words"),
    [
        ("{yields: 2.4, mc_errors: 0.3}", "mc_errors would be a sample"),
        ("{b: 2.4, sigma: 0.3}", "sigma would be a sample"),
        ("{500: 2.4, 750: 1.1}", "500 is a value of mass"),
        ("2.4", "give each sample a name"),
        ("{b: 2.4 ± 0.3}", "{sigma: 0.3}"),
        ("{a: {yields: 1, uncertainties: {lumi: 2%}}, b: {yields: 1, uncertainties: {Lumi: 2%}}}", "looks like 'lumi'"),
        ("{b: {yields: 20, uncertainties: {u: {up: 2, down: 1.5}}}}", "would be the yields"),
        ("{b: {yields: [20, 9], uncertainties: {u: {up: [1.1, 1.2], down: [0.9, 0.8]}}}}", "would be the yields"),
        (
            "{b: {yields: 20, uncertainties: {u: {up: {table: t.csv, column: +}, down: {table: t.csv, column: '-'}}}}}",
            "would be the yields",
        ),
        ("{b: {yields: 20, uncertainties: {u: {relative: {table: t.csv, column: 'u [%]'}}}}}", "add scale: 0.01"),
    ],
)
def test_backgrounds_that_would_be_misread_are_refused(tmp_path, backgrounds, words):
    text = f"points: {{mass: [500, 750]}}\nchannels: {{sr: {{observed: 3, signal: 1, backgrounds: {backgrounds}}}}}"
    assert words in refusal(tmp_path, text, t_csv="+,-,u [%]\n3,-2.5,10\n")


@pytest.mark.parametrize("odd", ["data", "b", "b_up", "s_1", "s_3"])
@pytest.mark.parametrize("kind", ["", "edges: [0, 1, 2], "])
def test_histograms_of_a_channel_must_have_the_same_edges(tmp_path, odd, kind):
    def write(edge):
        with uproot.recreate(tmp_path / "h.root") as file:
            for name in ("data", "b", "b_up", "s_1", "s_3"):
                file[name] = np.array([4.0, 5.0]), np.array([0, edge if name == odd else 1, 2.0])

    data, b, up, s = (f"{{root: h.root, histogram: '{name}'}}" for name in ("data", "b", "b_up", "s_{m}"))
    background = f"{{yields: {b}, uncertainties: {{u: {{up: {up}, down: {b}}}}}}}"
    channel = f"{kind}observed: {data}, signal: {s}, interpolate: true, backgrounds: {{b: {background}}}"
    text = f"points: {{m: [2]}}\nchannels: {{sr: {{{channel}}}}}"
    write(1 + 1e-7)
    assert expected(scan_in(tmp_path, text).model(), mu=1) == approx([8, 10])
    write(1.5)
    assert "Fill them with the same bins" in refusal(tmp_path, text)


SCALARS = st.sampled_from(
    [None, True, "free", "10%", "-6%", "+8%", "%", "", "1e999%", "e%", "٣%", 0, -1, 0.5, 3, 1e300]
)
KEYS = st.sampled_from(["up", "down", "sigma", "relative", "control_events", "transfer", "formula", "table", "1", ""])
SPELLINGS = st.recursive(
    SCALARS | st.text("0123456789+-.e% ,", max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=400)
@given(SPELLINGS, st.sampled_from([[2.0], [2.0, 0.0]]))
def test_any_uncertainty_is_read_or_refused(spelling, yields):
    background = {"yields": yields, "uncertainties": {"u": spelling}}
    channel = {"observed": yields, "signal": yields, "backgrounds": {"b": background}}
    with suppress(InputError):
        assert expected(load({"points": {"m": 1}, "channels": {"c": channel}}).model()) == approx(yields)
