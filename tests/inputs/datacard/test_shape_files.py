"""Where a card's shape files are looked for, and what its keywords stand for."""

import pytest
from made_up_cards import HISTOGRAMS, TEMPLATES, limits, write_root, yields

import limitscan
from limitscan.errors import InputError
from limitscan.pipeline.plan.reading import ConfigReader


def config(folder, file, options="", rest="", **signals):
    """Return a config whose card is in cards/ and names `file`. Each of `signals` is a file with that many events."""
    (folder / "cards").mkdir(exist_ok=True)
    (folder / "cards/card.txt").write_text(TEMPLATES.replace("shapes.root", file))
    for name, events in signals.items():
        path = folder / f"{name.replace('__', '/')}.root"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_root(path, HISTOGRAMS | {"sig": [0, 0, events]})
    (folder / "scan.yaml").write_text(f"channels:\n  c: {{datacard: cards/card.txt{options}}}\n{rest}")
    return folder / "scan.yaml"


def signals(path):
    return [round(yields(model)[-1] - 20) for _, _, model in limitscan.load(path).models()]


def test_a_file_is_looked_for_beside_the_card_and_then_beside_the_config(tmp_path):
    path = config(tmp_path, "shapes/h.root", shapes__h=1)
    assert signals(path) == [1]
    catalogue, _ = ConfigReader(path).read()
    assert not ConfigReader(path).changed_since(catalogue)
    assert signals(config(tmp_path, "shapes/h.root", cards__shapes__h=2)) == [2]
    assert ConfigReader(path).changed_since(catalogue)


@pytest.mark.parametrize(
    ("file", "moved"),
    [
        ("/eos/x/h.root", "{/eos/x: here}"),
        ("/eos/x/h.root", "{/eos/x/: ./here/}"),
        ("/eos/x/h.root", "{/eos: wrong, /eos/x: here}"),
        ("/eos/x/old.root", "{/eos/x/old.root: here/h.root}"),
        ("root://server//store/h.root", "{'root://server//store': here}"),
        ("$CMSSW_BASE/src/h.root", "{$CMSSW_BASE/src: here}"),
        ("./h.root", "{.: here}"),
    ],
)
def test_shape_paths(tmp_path, file, moved):
    assert signals(config(tmp_path, file, f", shape_paths: {moved}", here__h=3, cards__h=4, cards__here__h=5)) == [3]


@pytest.mark.parametrize(
    ("file", "keywords"),
    [
        ("$MASS.root", "{MASS: 'm800{m_med:04.0f}{m_dm:04.0f}'}"),
        ("${A}0$AB.root", "{A: m80, AB: '{m_med:04d}00{m_dm}'}"),
        ("m800$S$SYSTEMATIC00$m_dm.root", "{S: '{m_med:04d}'}"),
    ],
)
def test_keywords(tmp_path, file, keywords):
    points = "points: {m_med: [100, 2000], m_dm: 50}"
    assert signals(config(tmp_path, file, f", keywords: {keywords}", points, m80001000050=1, m80020000050=2)) == [1, 2]


@pytest.mark.parametrize(
    ("file", "options", "words"),
    [
        ("s/x.root", "", "line 1: there is no file {0}/cards/s/x.root or {0}/s/x.root. .*shape_paths"),
        ("/eos/x.root", "", "there is no file /eos/x.root. "),
        ("/eos/x.root", ", shape_paths: {/eos: s}", "there is no file {0}/s/x.root. "),
        ("$YEAR/h.root", "", "Give YEAR a value in `keywords`"),
        ("s/h.root", ", shape_paths: {s/h: other}", "shape_paths: s/h matches nothing"),
        ("s/h.root", ", keywords: {MASS: '{mass}'}", "keywords.MASS: mass is not an axis"),
        ("s/h.root", ", keywords: {PROCESS: a}", "the card itself gives .PROCESS"),
        ("s/h.root", ", keywords: {$A: a}", "without its"),
    ],
)
def test_a_mistake_is_refused(tmp_path, file, options, words):
    with pytest.raises(InputError, match=words.format(tmp_path)):
        signals(config(tmp_path, file, options, s__h=1))


def test_a_real_card_as_its_authors_run_it(reference, monkeypatch):
    monkeypatch.chdir(reference / "cards/tzq_as_written")
    as_written, shortened = (
        limitscan.load({"channels": {"c": {"datacard": card}}}).model()
        for card in ("2016/datacards/datacard_ee.txt", "../tzq/ee.txt")
    )
    assert limits(as_written) == limits(shortened)
