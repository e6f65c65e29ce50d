"""Several cards, cards beside other kinds of channel, and blinded cards."""

import json

import pytest
from made_up_cards import COUNTING, HISTOGRAMS, TEMPLATES, limits, model_of, write_root, yields

import limitscan
from limitscan.errors import InputError
from limitscan.model.codec import digest

approx = pytest.approx
FIRST = "observation 12\nbin sr sr\nprocess sig bkg\nprocess 0 1\nrate 2 10\n"
SECOND = "observation 30\nbin sr sr\nprocess sig bkg\nprocess 0 1\nrate 4 25\n"


def combined(folder, first, second, **settings):
    (folder / "a.txt").write_text(first)
    (folder / "b.txt").write_text(second)
    channels = {"a": {"datacard": str(folder / "a.txt"), **settings}, "b": {"datacard": str(folder / "b.txt")}}
    return limitscan.load({"channels": channels, "combinations": {"all": ["a", "b"]}}).model()


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        ("x lnN 1.1 1.2", "x lnN - 1.3\ny lnN 1.2 -", "x lnN 1.1 1.2 - 1.3\ny lnN - - 1.2 -"),
        ("k rateParam sr bkg 1 [0,5]", "k rateParam * bkg 2", "k rateParam * bkg 1 [0,5]"),
        ("k rateParam sr bkg 1", "k param 1 0.1", "k rateParam a bkg 1\nk param 1 0.1"),
        ("j rateParam sr bkg @0^2 k", "k rateParam sr bkg 1", "j rateParam a bkg @0^2 k\nk rateParam b bkg 1"),
        ("x lnN - 1.2\nnuisance edit freeze x", "x lnN - 1.3", ""),
        ("x lnN - 1.2\nnuisance edit rename x y", "x lnN - 1.3", "y lnN - 1.2 - 1.3"),
        ("x lnN - 1.2\nnuisance edit drop * * x", "x lnN - 1.3", "x lnN - - - 1.3"),
        ("k extArg 1 [const]\nf rateParam sr bkg @0 k", "k extArg 2 [const]", "k rateParam a bkg 2 [2,2]"),
        ("x lnN - 1.2\ng group = x y", "y lnN - 1.3", "x lnN - 1.2 - -\ny lnN - - - 1.3"),
    ],
)
def test_two_cards_with_one_bin_name_are_the_combined_card(tmp_path, first, second, together):
    model = combined(tmp_path, FIRST + first, SECOND + second)
    assert [channel.name for channel in model.channels] == ["a/sr", "b/sr"]
    assert limits(model) == approx(limits(model_of(tmp_path, COUNTING + together)), rel=1e-4)


def test_rename_separates_and_joins(tmp_path):
    first, second = FIRST + "x lnN - 1.2\nu lnN 1.5 -", SECOND + "x lnN - 1.3\nv lnN 1.4 -\nnuisance edit freeze x"
    model = combined(tmp_path, first, second, rename={"x": "own", "u": "v"})
    written = model_of(tmp_path, COUNTING + "x lnN - 1.2 - -\nv lnN 1.5 - 1.4 -")
    assert limits(model) == approx(limits(written), rel=1e-4)
    with pytest.raises(InputError, match="rename: z matches nothing"):
        combined(tmp_path, first, second, rename={"z": "own"})


def test_a_control_card_needs_no_signal_and_may_share_a_shape_with_a_log_normal(tmp_path):
    write_root(tmp_path / "shapes.root", HISTOGRAMS)
    control = "observation 50\nbin sr\nprocess bkg\nprocess 1\nrate 40\njes lnN 1.5"
    model = combined(tmp_path, TEMPLATES + "jes shape - 1", control)
    assert yields(model, mu=0, jes=1) == approx([*HISTOGRAMS["bkg_jesUp"], 60])
    assert model.parameters["jes"].high == 7


def test_cards_that_disagree_on_a_constraint_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"b.txt, line 6: x has another constraint in .*a.txt, line 6"):
        combined(tmp_path, FIRST + "x gmN 10 - 1", SECOND + "x gmN 25 - 1")


def test_a_card_and_a_workspace_share_a_parameter(tmp_path):
    signal = {"name": "sig", "data": [4], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]}
    normsys = {"name": "x", "type": "normsys", "data": {"hi": 1.25, "lo": 0.8}}
    workspace = {
        "channels": [{"name": "sr", "samples": [signal, {"name": "bkg", "data": [25], "modifiers": [normsys]}]}],
        "observations": [{"name": "sr", "data": [30]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    (tmp_path / "b.json").write_text(json.dumps(workspace))
    (tmp_path / "a.txt").write_text(FIRST + "x lnN - 1.2")
    channels = {"a": {"datacard": str(tmp_path / "a.txt")}, "b": {"histfactory": str(tmp_path / "b.json")}}
    model = limitscan.load({"channels": channels, "combinations": {"all": ["a", "b"]}}).model()
    assert list(model.parameters) == ["x"]
    assert limits(model) == approx(limits(model_of(tmp_path, COUNTING + "x lnN - 1.2 - 1.25")), rel=1e-4)


def test_a_folder_of_cards_gives_the_points(tmp_path):
    for mass in (100, 200):
        (tmp_path / str(mass)).mkdir()
        (tmp_path / f"{mass}/card.txt").write_text(TEMPLATES.replace("shapes.root", "../$MASS.root"))
        write_root(tmp_path / f"{mass}.root", HISTOGRAMS | {"sig": [0, 0, mass]})
    scan = limitscan.load({"channels": {"c": {"datacard": str(tmp_path / "{mass}/card.txt")}}})
    assert [yields(model)[-1] for _, _, model in scan.models()] == approx([120, 220])


def test_a_blinded_count_is_not_read(tmp_path):
    models = [model_of(tmp_path, COUNTING.replace("12", count), blind=["a"]) for count in ("12", "99", "-", "XXX")]
    assert len(set(map(digest, models))) == 1
    assert models[0].channels[0].observed is None
    assert models[0].channels[1].observed.item() == 30


def test_a_blinded_card_needs_no_data(tmp_path):
    without = {name: values for name, values in HISTOGRAMS.items() if name != "data_obs"}
    cards = [(TEMPLATES, HISTOGRAMS), (TEMPLATES.replace("observation  -1", "observation 5"), without)]
    cards.append((TEMPLATES.replace("bin          sr\nobservation  -1\n", ""), without))
    models = [model_of(tmp_path, card, histograms, blind=True) for card, histograms in cards]
    assert len(set(map(digest, models))) == 1
    assert limits(models[0])[0] is None


def test_a_projection_scales_every_yield(tmp_path):
    model = model_of(tmp_path, TEMPLATES + "jes shape - 1", HISTOGRAMS, entry={"scale": 3})
    assert yields(model, mu=0, jes=1) == approx([3 * value for value in HISTOGRAMS["bkg_jesUp"]])


def test_only_channels_leaves_bins_out_with_their_files_data_and_parameters(tmp_path):
    card = "shapes * a missing.root $PROCESS\nshapes * b FAKE\n" + COUNTING.replace("12", "-")
    card += "x lnN - 1.2 - -\ny lnN - 1.1 - 1.3"
    model = model_of(tmp_path, card, entry={"only_channels": ["b*"]})
    assert digest(model) == digest(model_of(tmp_path, SECOND.replace("sr", "b") + "y lnN - 1.3"))
    for patterns, words in (
        (["b", "c"], "only_channels: c matches nothing"),
        ("B", "keeps no channel. Did you mean b"),
    ):
        with pytest.raises(InputError, match=words):
            model_of(tmp_path, card, entry={"only_channels": patterns})
