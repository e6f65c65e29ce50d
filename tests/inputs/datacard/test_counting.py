"""Counting cards, against closed forms and the same models typed in a config."""

from math import exp, inf, log

import pytest
from made_up_cards import COUNTING, limits, model_of, scan_of, yields

import limitscan
from limitscan.errors import InputError
from limitscan.model.codec import digest
from limitscan.model.spec import Gaussian, Model, Parameter, Poisson, Uniform

approx = pytest.approx


@pytest.mark.parametrize(
    ("line", "x", "factor"),
    [
        ("x lnN - 1.2 - -", 0.3, 1.2**0.3),
        ("x lnN - 1.2 - -", -2, 1.2**-2),
        ("x lnN 0 0.7/1.1 1 1.0", 1, 1.1),
        ("x lnN - 0.7/1.1 - -", -2, 0.49),
        ("x lnN - 0.7/1.1 - -", 0.25, exp(0.25 * (log(1.1 / 0.7) + 0.79296875 * log(1.1 * 0.7)) / 2)),
        ("x lnN - 1.2 - -\nx lnN - 1.1 - -", 1, 1.32),
        ("x lnU - 2 - -", -1, 0.5),
        ("x shape? - 1.2 - -", 1, 1.2),
        ("x trG - 0.2 - -", -2, 0.6),
        ("x unif -1 3 - 0.2 - -", 2, 1.4),
        ("x gmM - 0.3 - -", 1.5, 1.5),
        ("x gmN 40 - 0.25 - -", 60, 1.5),
        ("x rateParam a bkg 1", 3, 3),
        ("x extArg 1\ny rateParam a b* TMath::Exp(@0)^2/x[1] x,two\ntwo extArg 2 [const]", 0.5, exp(1) / 2),
        ("x param 0 1\ny rateParam a bkg (1+0.1*z) z\nz extArg 5\nw rateParam a bkg @0 x", 2, 3),
    ],
)
def test_effect_on_a_yield(tmp_path, line, x, factor):
    assert yields(model_of(tmp_path, COUNTING + line), x=x) == approx([2 + 10 * factor, 29])


@pytest.mark.parametrize(
    ("line", "parameter"),
    [
        ("x lnN - 1.2 - -", Parameter(0, -7, 7, Gaussian())),
        ("x[nofloat] lnN - 1.2 - -", Parameter(0, -7, 7, Gaussian())),
        ("x lnU - 1.2 - -", Parameter(0, -1, 1, Uniform())),
        ("x trG -0.5 0.25 - -", Parameter(0, -4, 2, Gaussian())),
        ("x gmN 40 - 0.25 - -", Parameter(40, 0, constraint=Poisson(40, 1))),
        ("x gmM - 0.5 - -", Parameter(1, 0.01, 3.5, Poisson(3, 4))),
        ("x rateParam * bkg 2", Parameter(2)),
        ("x rateParam a bkg 2 [0, 5]\nx rateParam b bkg 1", Parameter(2, 0, 5)),
        ("x rateParam a bkg 2\nx flatParam", Parameter(2)),
        ("x rateParam a bkg 2 [0,5]\nx param 1 0.25", Parameter(1, 0, 2, Gaussian(1, 0.25))),
        ("x param 1 -0.25/+0.5 [0,9]\nx rateParam a bkg 2", Parameter(1, 0, 9, Gaussian(1, 0.5, 0.25))),
        ("x lnN - 1.2 - -\nx param 0 1 [-2,2]", Parameter(0, -2, 2, Gaussian())),
        ("x param 0.5 2\nx lnN - 1.2 - -", Parameter(0, -7.5, 8.5, Gaussian(0.5, 2))),
        ("x param 1 0.25 [0,inf] a comment\nx rateParam a bkg 2", Parameter(1, 0, inf, Gaussian(1, 0.25))),
        ("x param 1 1\nx param 1 1 [-1,2]\nx lnN - 1.2 - -", Parameter(0, -1, 2, Gaussian(1, 1))),
        ("x lnN - 1 1.0 -\nx rateParam a bkg 2", Parameter(2)),
        ("x shape 1 - - -\nx shape? - 1.2 - -", Parameter(0, -4, 4, Gaussian())),
        ("x trG - 0.2 - -\nx lnN 1.1 - - -", Parameter(0, -5, 7, Gaussian())),
        ("x extArg 1\nx extArg 2 [const]\nx rateParam a bkg 3", Parameter(2, fixed=True)),
        ("y rateParam b bkg @0 x\nx rateParam a bkg 1 [0,5]\nx rateParam b bkg 2 [0,3]", Parameter(2, 0, 3)),
    ],
)
def test_constraint_and_bounds(tmp_path, line, parameter):
    assert model_of(tmp_path, COUNTING + line).parameters == {"x": parameter}


def test_a_card_gives_the_limits_of_the_same_typed_channels(tmp_path):
    def channel(observed, signal, background, **more):
        return {
            "observed": observed,
            "signal": {"yields": signal, "uncertainties": {"lumi": "5%"}},
            "backgrounds": {"bkg": {"yields": background, "uncertainties": {"lumi": "5%", **more}}},
        }

    channels = {"a": channel(12, 2, 10, cr={"control_events": 40}), "b": channel(30, 4, 25)}
    card = model_of(tmp_path, COUNTING + "lumi lnN 1.05 1.05 1.05 1.05\ncr gmN 40 - 0.25 - -")
    assert limits(card) == approx(limits(limitscan.load({"channels": channels}).model()), rel=1e-3)


def test_an_empty_sideband_still_allows_a_background(tmp_path):
    model = model_of(tmp_path, COUNTING.replace("2    10", "2    0") + "x gmN 0 - 0.5 - -")
    assert yields(model) == approx([2, 29])
    assert yields(model, x=3) == approx([3.5, 29])


def test_abcd_closes(tmp_path):
    card = """
    bin A B C D
    observation 10 50 100 500
    bin A A B C D
    process sig bkg bkg bkg bkg
    process 0 1 1 1 1
    rate 3 1 1 1 1
    a rateParam A bkg (@0*@1/@2) b,c,d
    b rateParam B bkg 40
    c rateParam C bkg 90
    d rateParam D bkg 600
    """
    observed, *expected = limits(model_of(tmp_path, card))
    assert observed == approx(expected[2], rel=1e-3)  # A = BC/D, so the data are their own Asimov data


def test_formulas_know_the_mass_and_the_signal_strength(tmp_path):
    scan = scan_of(tmp_path, COUNTING + "k rateParam a bkg @0/100+@1 MH,r", points={"mass": [200, 300]})
    assert yields(scan.model(mass=200), mu=0) == approx([20, 25])
    assert yields(scan.model(mass=300), mu=2) == approx([54, 33])


@pytest.mark.parametrize("line", ["MH extArg 125 [const]", "MH extArg 125 [120,130]", "MH extArg 125"])
def test_the_scanned_mass_replaces_the_card_s(tmp_path, line):
    card = f"{COUNTING}{line}\nk rateParam a bkg 125./@0 MH"
    model = model_of(tmp_path, card, points={"mass": [250]})
    assert model.parameters == {"MH": Parameter(250, fixed=True)}
    assert yields(model, mu=0) == approx([5, 25])
    assert yields(model_of(tmp_path, card, entry={"keywords": {"MASS": 500}}), mu=0) == approx([2.5, 25])
    assert yields(model_of(tmp_path, card), mu=0) == approx([10, 25])


def test_a_param_below_a_log_normal_must_agree_with_it(tmp_path):
    with pytest.raises(InputError, match=r"line 8: k has another constraint in .*line 7"):
        model_of(tmp_path, COUNTING + "k lnN - 1.1 - -\nk param 0 2")


def test_nofloat_is_fitted_as_in_combine_but_refused_for_toys(tmp_path):
    card, toys = COUNTING + "x[nofloat] lnN - 1.2 - -", {"calculator": "toys"}
    assert limits(model_of(tmp_path, card)) == limits(model_of(tmp_path, card.replace("[nofloat]", "")))
    with pytest.raises(InputError, match=r"marks x as \[nofloat\]"):
        scan_of(tmp_path, card, methods={"cls": toys})
    assert scan_of(tmp_path, card, methods={"cls": toys | {"freeze": ["nofloat"]}}).model().groups == {
        "nofloat": ("x",)
    }


@pytest.mark.parametrize(
    ("wildcard", "bins"),
    [("*", "1234"), ("ee*", "12"), ("*_2", "24"), ("*m_*", "34"), ("[em]?_1", "13"), ("e*[!1]", "2"), ("mm_2", "4")],
)
def test_wildcards(tmp_path, wildcard, bins):
    card = "observation 1 1 1 1\nbin ee_1 ee_2 mm_1 mm_2 ee_1\nprocess b b b b s\nprocess 1 1 1 1 0\nrate 1 1 1 1 1\n"
    model = model_of(tmp_path, f"{card}k rateParam {wildcard} b 2")
    assert yields(model, mu=0).tolist() == [2 if bin_ in bins else 1 for bin_ in "1234"]


def test_a_signal_that_vanishes_at_r_1_still_has_a_limit(tmp_path):
    """With 200 r (1 - r) events, both ends of the excluded r give as many as the limit of the plain card."""
    card = "observation 50\nbin a a\nprocess sig bkg\nprocess 0 1\nrate 200 50\n"
    plain, model = limits(model_of(tmp_path, card))[0], model_of(tmp_path, card + "f rateParam a sig (1-@0) r")
    limit = limitscan.cls_limit(model, calculator="asymptotic", mu_max=1)
    ranges = limit.details()["excluded_mu"]
    assert (limit.observed, limit.status, ranges["curve"].count("observed")) == (1, "ok", 1)
    assert [r * (1 - r) for r in (ranges["mu_low"][-1], ranges["mu_high"][-1])] == approx([plain] * 2, rel=1e-3)
    assert limitscan.cls_limit(model, calculator="asymptotic", mu_max=0.5).observed == approx(ranges["mu_low"][-1])


def test_groups_can_be_frozen(tmp_path):
    lines = "x lnN - 1.2 - -\ny lnN - - - 1.3\nz lnN 1.1 - - -\n"
    model = model_of(tmp_path, COUNTING + lines + "g group = x\ng group += y")
    assert limits(model, freeze=["g"]) == approx(limits(model_of(tmp_path, COUNTING + "z lnN 1.1 - - -")), rel=1e-4)


def test_a_choice_of_signals(tmp_path):
    card = "observation 5\nbin a a a\nprocess ggH qqH bkg\nprocess -1 0 1\nrate 2 1 4"
    assert yields(model_of(tmp_path, card)) == approx([7])
    assert yields(model_of(tmp_path, card, entry={"only_signals": ["qqH"]})) == approx([5])


def test_a_signal_of_zero_has_no_sensitivity(tmp_path):
    model = model_of(tmp_path, COUNTING.replace("2    10   4", "0 10 0"))
    assert limitscan.cls_limit(model).status == "no_sensitivity"


CLEAN = "imax 2\njmax 1\nkmax 1\n" + COUNTING + "x lnN - 0.9/1.2 - 1.1\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t").replace("\n", " \n\n  "),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("\n", " # note 1 2\n# bin c\n-------- -----\n===== =====\n"),
        "Shapes and rates of the search\nRate limited\nBin by bin\n" + CLEAN,
        CLEAN.replace("observation", "Observation").replace("rate", "RATE").replace("lnN", "lnn"),
        CLEAN.replace("bin          a    b\nobservation  12   30", "Bin b a\nobservation 30 12"),
        CLEAN.replace(" - ", " – ").replace("1.1\n", "1.1 a comment, 10 % - roughly\n"),
        CLEAN.replace("process      0    1    0    1\n", "").replace("process", "process -3 2 -3 2\nprocess"),
        CLEAN.replace("1.1\n", "1.1 - 1.3 0.8/1.2\n"),
        CLEAN.replace("bin          a    b\nobservation  12   30\n", "").replace(
            "rate", "bin b a\nobservation 30 12\nrate"
        ),
        CLEAN + "# a comment\u2028y lnN 2 2 2 2\x0cy lnN 2 2 2 2",
        CLEAN.replace("imax 2", "imax * bins").replace("25", "2.5e+01"),
    ],
)
def test_a_card_as_people_type_it(tmp_path, text):
    def by_name(model):
        return digest(Model(tuple(sorted(model.channels, key=lambda channel: channel.name)), model.parameters))

    assert by_name(model_of(tmp_path, text)) == by_name(model_of(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("imax 2", "imax 3", "line 1: the number of bins is 2, not 3"),
        ("jmax 1", "jmax 2", "line 2: the number of processes minus one is 1"),
        ("x lnN - 0.9/1.2 - 1.1\n", "", "line 3: the number of nuisance parameters is 0"),
        ("12   30", "12", "line 5: 1 observations for 2 bins"),
        ("12   30", "12 -", "line 5: the observation of bin b"),
        ("12   30", "12 -1", "line 5: bin b has no data"),
        ("12   30", "12 -3", "negative"),
        ("a    b\n", "a    c\n", "line 4: .* See b, c"),
        ("sig  bkg  sig", "sig  sig  sig", "line 7: bin a has 2 columns for process sig"),
        ("0    1    0", "0    1    2", "line 8: sig is a signal in one bin"),
        ("4    25", "4", "line 9: 3 columns"),
        ("4    25", "4 2,5", "line 9: the rate of bkg in b is '2,5'.* decimal point"),
        ("4    25", "4 nan", "line 9: .* not a number"),
        ("4    25", "4 1e200", "line 9: .* the limit is 1e.100"),
        ("4    25", "4 -1", "line 9: .* no `shapes` line"),
        ("4    25", "0 0", "line 9: no process contributes to bin b"),
        ("rate", "rates", "no `rate` line"),
        ("- 1.1\n", "1.1\n", "line 10: x has 3 entries"),
        ("1.1\n", "-1.1\n", "line 10: .* negative"),
        ("0.9/1.2", "0/1.2", "line 10: .* above 0"),
        ("lnN", "lnM", "line 10: .*Did you mean ln"),
        ("x lnN", "r lnN", "line 10: r is the signal strength"),
        ("lnN - 0.9/1.2", "gmM - 0.2", "line 10: .* one relative uncertainty"),
        ("lnN - 0.9/1.2 - 1.1", "gmN 10 - 0.5 - -", "line 10: 10 events times 0.5 is not the rate 10"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        model_of(tmp_path, CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("k rateParam a bgk 1", "no process matches bgk. Did you mean bkg"),
        ("k rateParam a bkg 7 [0,5]", "outside its range"),
        ("k rateParam a bkg @0*@1 j", "@1 is unknown"),
        ("k rateParam a bkg @0 j", "no card declares j"),
        ("k rateParam a bkg 2*@0 k", "depends on itself"),
        ("k rateParam a bkg 1/@0 j\nj extArg 0", "not a finite number"),
        ("k rateParam a bkg __import__('os').getcwd() j", "not a known function"),
        ("k rateParam a bkg @0 MH", "axis `mass`"),
        ("k rateParam a bkg file.root:w", "there is no file"),
        ("k extArg file.root:w\nj rateParam a bkg @0 k", "there is no file"),
        ("index discrete", "RooFit workspace"),
        ("k param 0 2\nk lnU - 1.1 - -", "another constraint"),
        ("k rateParam a bkg (1+1/2)*@0 j\nj extArg 1", "1/2 is 0"),
        ("g group = nothing", "no card declares nothing"),
        ("g group += x", "is new"),
        ("c autoMCStats 10", "no bin matches c"),
    ],
)
def test_a_wrong_declaration_is_refused_with_its_line(tmp_path, line, words):
    with pytest.raises(InputError, match=f"card.txt, line 7: .*{words}"):
        model_of(tmp_path, COUNTING + line)


@pytest.mark.parametrize(
    ("line", "mu_for"),
    [
        ("r rateParam a s 1", lambda events: events**0.5),
        ("k rateParam a s @0 r", lambda events: events**0.5),
        ("k rateParam a b 1+@0 r", lambda events: events / 4),
        ("k rateParam a s 1+@0 r", lambda events: (events + 0.25) ** 0.5 - 0.5),
    ],
)
def test_an_exact_limit_follows_a_yield_that_is_not_linear_in_r(tmp_path, line, mu_for):
    card = "bin a\nobservation 3\nbin a a\nprocess s b\nprocess 0 1\nrate 1 3\n"
    events = limitscan.cls_limit(model_of(tmp_path, card)).observed
    limit = limitscan.cls_limit(model_of(tmp_path, card + line))
    assert (limit.calculator, limit.observed) == ("exact", approx(mu_for(events), rel=1e-3))
