"""Template cards, against Combine's interpolation written out by hand."""

import numpy as np
import pandas as pd
import pytest
from made_up import typed
from made_up_cards import HISTOGRAMS, TEMPLATES, limits, model_of, scan_of, write_root, yields

from limitscan.errors import InputError
from limitscan.model.codec import digest

approx = pytest.approx
NOMINAL, UP, DOWN = (np.array(HISTOGRAMS[name], dtype=float) for name in ("bkg", "bkg_jesUp", "bkg_jesDown"))


def interpolated(x, up, down, width=1.0):
    u = np.clip(x / width, -1, 1)
    return x / 2 * (up - down + (3 * u**5 - 10 * u**3 + 15 * u) / 8 * (up + down))


def total(x, scale=1.0):
    return 100 * np.exp(interpolated(x, scale * np.log(1.1), scale * np.log(0.95), 0.5))


@pytest.mark.parametrize("x", [-1, -0.3, 0.7, 3])
@pytest.mark.parametrize("scale", [1, 0.5, 2])
@pytest.mark.parametrize("mc_stats", ["", "* autoMCStats -1"])
def test_shape(tmp_path, x, scale, mc_stats):
    model = model_of(tmp_path, f"{TEMPLATES}jes shape - {scale}\n{mc_stats}", HISTOGRAMS)
    change = interpolated(scale * x, UP / 110 - NOMINAL / 100, DOWN / 95 - NOMINAL / 100, min(scale, 1))
    shape = np.maximum(NOMINAL / 100 + change, 0)
    assert yields(model, mu=0, jes=x) == approx(total(x, scale) * shape / (1 if mc_stats else shape.sum()), abs=1e-6)


@pytest.mark.parametrize("x", [-2, 0.4, 1])
@pytest.mark.parametrize("mc_stats", ["", "* autoMCStats -1"])
def test_shape_in_the_logarithm(tmp_path, x, mc_stats):
    model = model_of(tmp_path, f"{TEMPLATES}jes shapeN - 1\n{mc_stats}", HISTOGRAMS)
    shape = NOMINAL * np.exp(interpolated(x, np.log(UP / 1.1 / NOMINAL), np.log(DOWN / 0.95 / NOMINAL)))
    assert yields(model, mu=0, jes=x) == approx(total(x) * shape / shape.sum())


def test_hist_mode_2_morphs_the_histograms_as_they_are(tmp_path):
    model = model_of(tmp_path, TEMPLATES + "jes shape - 1\nsr autoMCStats -1 0 2", HISTOGRAMS)
    assert yields(model, mu=0, jes=0.4) == approx(NOMINAL + interpolated(0.4, UP - NOMINAL, DOWN - NOMINAL))


def test_a_change_of_the_total_below_a_thousandth_is_dropped(tmp_path):
    histograms = HISTOGRAMS | {"bkg_jesUp": [51, 30, 19.05], "bkg_jesDown": [49, 30, 20.95]}
    assert yields(model_of(tmp_path, TEMPLATES + "jes shape - 1", histograms), mu=0, jes=1).sum() == approx(100)


@pytest.mark.parametrize(("old", "usual"), [("shape1", "shape"), ("shape2a?", "shape"), ("shapeN2", "shapeN")])
def test_older_algorithms_are_the_usual_ones(tmp_path, old, usual):
    one, other = (model_of(tmp_path, f"{TEMPLATES}jes {kind} - 1", HISTOGRAMS) for kind in (old, usual))
    assert yields(one, jes=0.6).tolist() == yields(other, jes=0.6).tolist()


@pytest.mark.parametrize(
    ("kind", "bound"), [("shape", 4), ("shape1", 7), ("shape2", 7), ("shape?", 7), ("shapeN", 7), ("shapeU", 1)]
)
def test_bounds(tmp_path, kind, bound):
    parameter = model_of(tmp_path, f"{TEMPLATES}jes {kind} - 1", HISTOGRAMS).parameters["jes"]
    assert (parameter.low, parameter.high) == (-bound, bound)


def test_shape_or_log_normal_is_decided_for_each_process(tmp_path):
    model = model_of(tmp_path, TEMPLATES + "jes shape? 0.5/2 1", HISTOGRAMS)
    assert yields(model, jes=1) == approx(UP + 2 * np.array(HISTOGRAMS["sig"]))


@pytest.mark.parametrize(("mc_stats", "expected"), [("", 100.5), ("* autoMCStats -1", 100)])
def test_the_rate_counts_unless_there_is_automcstats(tmp_path, mc_stats, expected):
    model = model_of(tmp_path, TEMPLATES.replace("-1   -1", "10 100.5") + mc_stats, HISTOGRAMS)
    assert yields(model, mu=0).sum() == approx(expected)


@pytest.mark.parametrize("mc_stats", ["", "* autoMCStats -1"])
def test_a_template_from_a_sideband(tmp_path, mc_stats):
    model = model_of(tmp_path, f"{TEMPLATES}n gmN 50 - 2\n{mc_stats}", HISTOGRAMS)
    assert yields(model, mu=0, n=75) == approx(1.5 * NOMINAL)


def test_negative_and_empty_bins(tmp_path):
    model = model_of(tmp_path, TEMPLATES, HISTOGRAMS | {"bkg": [50, -10, 0], "sig": [1, 3, 0]})
    assert yields(model, mu=0) == approx([40, 0, 0], abs=1e-6)
    assert yields(model).min() > 0  # the events in the last bin are unlikely, and not impossible


def test_the_most_specific_shapes_line_counts(tmp_path):
    card = """
    shapes * * shapes.root $CHANNEL/$PROCESS
    shapes sig * shapes.root any$MASS
    shapes * b shapes.root b_$PROCESS
    shapes * c FAKE
    bin a b c
    observation -1 -1 7
    bin a a b b c c
    process sig bkg sig bkg sig bkg
    process 0 1 0 1 0 1
    rate -1 -1 -1 -1 2 6
    """
    histograms = {"a/data_obs": [1], "a/bkg": [10], "any125": [1], "any62.5": [3]}
    histograms |= {"b_data_obs": [2], "b_bkg": [20], "b_sig": [5]}
    scan = scan_of(tmp_path, card, histograms, points={"mass": ["125.0", 62.5]})
    assert yields(scan.model(mass=125)) == approx([11, 25, 8])
    assert yields(scan.model(mass=62.5)) == approx([13, 25, 8])
    assert [channel.observed.item() for channel in scan.model(mass=125).channels] == [1, 2, 7]


def test_replacing_a_histogram_changes_only_its_mass(tmp_path):
    card = "shapes sig * shapes.root sig$MASS\n" + TEMPLATES + "jes shape - 1"

    def models(heavy):
        histograms = HISTOGRAMS | {"sig100": [5, 3, 1], "sig200": heavy}
        return [model for _, _, model in scan_of(tmp_path, card, histograms, points={"mass": [100, 200]}).models()]

    before, after = models([1, 3, 5]), models([1, 3, 6])
    assert [digest(one) == digest(other) for one, other in zip(before, after, strict=True)] == [True, False]
    assert before[0].channels[0].samples[1] is before[1].channels[0].samples[1]


def per_bin(folder, arguments):
    # The background has 400, 4 and 0.25 effective events, and no error in the last bin.
    histograms = {
        "data_obs": [100, 5, 5, 1],
        "sig": ([2, 2, 40, 1], [0.1, 0.1, 1, 0.5]),
        "bkg": ([100, 4, 4, 1], [5, 2, 8, 0]),
    }
    channel = model_of(folder, TEMPLATES + arguments, histograms).channels[0]
    return {(p.name.removeprefix("prop_binsr"), p.kind): p.size.tolist() for p in channel.per_bin}


def test_automcstats_chooses_a_parameter_by_the_effective_events(tmp_path):
    assert per_bin(tmp_path, "* autoMCStats 10") == {
        ("", "shift"): [1, 0, 0, 0],
        ("_sig", "shift"): [0, 1, 1, 0],
        ("_bkg_poisson", "poisson"): [0, 4, 0, 0],
        ("_bkg", "shift"): [0, 0, 1, 0],
    }
    assert per_bin(tmp_path, "* autoMCStats 0")["", "shift"] == [1, 1, 0, 0]
    assert per_bin(tmp_path, "* autoMCStats 10 1")["", "shift"] == [1, 0, 1, 1]
    assert per_bin(tmp_path, "* autoMCStats 10 1\nk rateParam sr sig 20")["", "shift"] == [1, 1, 1, 0]
    assert per_bin(tmp_path, "* autoMCStats 10 0 0") == per_bin(tmp_path, "* autoMCStats 10")
    assert per_bin(tmp_path, "* autoMCStats -1") == {}


def test_automcstats_in_one_bin_is_a_gaussian_uncertainty(tmp_path):
    histograms = {"data_obs": [105], "sig": ([10], [0]), "bkg": ([100], [7])}
    model = model_of(tmp_path, TEMPLATES + "* autoMCStats 0", histograms)

    def count(**uncertainties):
        backgrounds = {"b": {"yields": 100, "uncertainties": uncertainties}}
        return typed(sr={"observed": 105, "signal": 10, "backgrounds": backgrounds})

    assert limits(model) == approx(limits(count(mc={"sigma": 7})), rel=1e-3)
    assert limits(model, freeze=["autoMCStats"]) == approx(limits(count()), rel=1e-3)


def test_typed_channels_take_yields_and_errors_from_histograms(tmp_path):
    write_root(tmp_path / "h.root", {"data": [9, 3], "s1": [1, 2], "b": ([9, 4], [3, 2])})

    def model(observed, signal, background):
        return typed(sr={"observed": observed, "signal": {"yields": signal}, "backgrounds": {"b": background}})

    data, signal, background = ({"root": str(tmp_path / "h.root"), "histogram": h} for h in ("data", "s{mass}", "b"))
    written_out = model([9, 3], [1, 2], {"yields": [9, 4], "mc_errors": [3, 2]})
    assert limits(model(data, signal, {"yields": background})) == approx(limits(written_out))


TABLE_CARD = TEMPLATES.replace(
    "shapes.root $PROCESS $PROCESS_$SYSTEMATIC", "shapes.csv $CHANNEL:$PROCESS $CHANNEL:$PROCESS:$SYSTEMATIC"
)
HEADER = "channel,process,systematic,bin,sum_w,sum_ww"
LABELS = {"bkg_jesUp": "bkg,jesUp", "bkg_jesDown": "bkg,jesDown"}
ROWS = [
    f"sr,{LABELS.get(name, name + ',nominal')},{5 * i},{v},{v}"
    for name, values in HISTOGRAMS.items()
    for i, v in enumerate(values)
]


@pytest.mark.parametrize(
    "lines",
    [
        [HEADER, *ROWS],
        [HEADER, *sorted(ROWS)],
        [",".join(line.split(",")[::-1]) for line in [HEADER, *ROWS]],
        ["My shapes", "", *(line.replace(",", ";").replace(".", ",") for line in [HEADER.upper(), *ROWS])],
        [f",{HEADER}", *(f"{i},{row}" for i, row in enumerate(ROWS))],
    ],
)
def test_shapes_in_a_table_are_those_in_a_root_file(tmp_path, lines):
    (tmp_path / "shapes.csv").write_text("\n".join(lines))
    tail = "jes shape - 1\n* autoMCStats 25"
    from_root = model_of(tmp_path, TEMPLATES + tail, HISTOGRAMS)
    assert limits(model_of(tmp_path, TABLE_CARD + tail)) == approx(limits(from_root))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("bins", [[0, 1, 2], ["low", "medium", "high"], ["(5, 10]", "(10, 20]", "(20, 50]"]])
def test_a_data_frame_s_index_goes_by_position(tmp_path, suffix, is_named, bins):
    """The data are in a ROOT file, so the bins must keep their order."""
    rows = {
        (125, *LABELS.get(name, f"{name},nominal").split(","), "sr", bin_): (value, value)
        for name, values in HISTOGRAMS.items()
        for bin_, value in zip(bins, values, strict=True)
    }
    index = pd.MultiIndex.from_tuples(
        rows, names=["mass", "process", "systematic", "channel", "bin"] if is_named else None
    )
    frame = pd.DataFrame(rows.values(), index, ["count", "variance"])
    if suffix == "csv":
        frame.to_csv(tmp_path / "shapes.csv")
    else:
        frame.assign(unused=0).to_parquet(tmp_path / "shapes.parquet")
    pattern = "$MASS:$PROCESS:{}:$CHANNEL,count:variance"
    line = f"shapes * sr shapes.{suffix} {pattern.format('nominal')} {pattern.format('$SYSTEMATIC')}\n"
    card = TEMPLATES + "jes shape - 1\n* autoMCStats 25"
    from_root = model_of(tmp_path, card, HISTOGRAMS)
    from_frame = model_of(tmp_path, f"{line}shapes data_obs sr shapes.root data_obs\n{card}", points={"mass": 125})
    assert limits(from_frame) == approx(limits(from_root))


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (ROWS + ROWS[:1], "line 17, column bin: sr:data_obs has this bin twice"),
        (ROWS[1:], "other bins"),
        (ROWS[:-3], "no rows for sr:bkg:jesDown"),
        ([row.replace("sig,nominal,0", "Sig,nominal,0") for row in ROWS], "other bins"),
        ([row.replace("sig,nominal,0", "sig,nominal,15") for row in ROWS], "other bins"),
        ([row.replace(",50,", ",n/a,") for row in ROWS], "line 8, column sum_w: 'n/a' is not a finite number"),
    ],
)
def test_a_damaged_table_is_refused(tmp_path, rows, words):
    (tmp_path / "shapes.csv").write_text("\n".join([HEADER, *rows]))
    with pytest.raises(InputError, match=words):
        model_of(tmp_path, TABLE_CARD + "jes shape - 1")


@pytest.mark.parametrize(
    ("old", "new", "histograms", "words"),
    [
        ("$PROCESS ", "w:$PROCESS ", {}, "line 1: .*shapes.root holds no RooWorkspace"),
        ("shapes *", "shape *", {}, "line 1: write `shapes`"),
        ("bin ", "* autoMCStats 0\nbin ", {}, "line 2: .* only below `rate`"),
        ("shapes.root", "other.root", {}, "line 1: there is no file .*other.root"),
        ("shapes.root", "shapes.pkl", {}, "line 1: .* CSV or parquet"),
        ("$PROCESS ", "$PROCESS$MASS ", {}, "line 1: .MASS has no value"),
        (" $PROCESS_$SYSTEMATIC", "", {}, "line 1: .* a pattern that finds jesDown"),
        ("shapes * *", "shapes bkg *", {}, "no `shapes` line covers sig"),
        ("jes shape", "jer shape", {}, "line 1: .* no histogram bkg_jerDown.* bkg_jesDown"),
        ("-1   -1", "-1 90", {}, "line 1: bkg in .* sums to 100, but the card's rate is 90"),
        ("observation  -1", "observation 100", {}, "line 3: bin sr has 100 events, but data_obs in .* has 103"),
        ("shape - 1", "shape - 1\njes shapeN - 1", {}, "both a shape"),
        ("shape - 1", "shape - 1\n* autoMCStats 0 0 0", {}, "mode 0"),
        ("", "", {"bkg_jesUp": [0, 0, 0]}, "bkg_jesUp sums to 0"),
        ("", "", {"bkg_jesUp": [1, 2]}, "bkg_jesUp has 2 bins"),
        ("", "", {"sig": [1, 2]}, "sig has 2, bkg has 3"),
    ],
)
def test_a_mistake_is_refused(tmp_path, old, new, histograms, words):
    with pytest.raises(InputError, match=words):
        model_of(tmp_path, (TEMPLATES + "jes shape - 1").replace(old, new, 1), HISTOGRAMS | histograms)
