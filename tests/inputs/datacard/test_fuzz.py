"""Whatever is done to a card, it is read into finite numbers or refused."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_cards import COUNTING, HISTOGRAMS, TEMPLATES, model_of, write_root

from limitscan.errors import InputError
from limitscan.likelihood.layout import lay_out

CARDS = [
    f"""imax 2
jmax 1
{COUNTING}
x lnN 1.1 0.9/1.2 - 1.3
y lnN - 1.1 0.9 -
t trG 0.1 - -0.2 -
u unif -1 2 0.1 - - -
m gmM - - 0.3 -
n gmN 40 - 0.25 - -
k rateParam b bkg 1 [0,5]
j rateParam * sig @0/(1+@1) k,p
p param 1 -0.1/+0.2 [0,2]
e extArg 2 [const]
g group = x y
nuisance edit add sig * x lnN 1.2 addq
nuisance edit rename bkg a x z
nuisance edit merge * * z y
nuisance edit split sig a x v w 1.1 1.2
nuisance edit flip * * z p2n
nuisance edit changepdf v trG
nuisance edit drop sig b t
nuisance edit freeze k
""",
    f"""{TEMPLATES}
jes shape? 1.1 0.5
n gmN 50 - 2
k rateParam sr sig 2
* autoMCStats 30 1 1
nuisance edit rename jes j
""",
]
ODD_WORDS = ["0", "1", "-1", "1e308", "1e-320", "1e999", "nan", "٣", "²", "1/", "/", "*", "[", "(", "[1,1]", "[,]"]
ODD_WORDS += ["", "\n", "#", ".", "..", "r", "MH", "$MASS", "FAKE", "a:b", "shapeN", "lnU", "1e308/1e-308", "x" * 300]
WORDS = st.sampled_from(sorted({*" ".join(CARDS).split()})) | st.sampled_from(ODD_WORDS) | st.text(max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    write_root(folder / "shapes.root", HISTOGRAMS)
    return folder


@pytest.mark.parametrize("card", CARDS, ids=["counting", "templates"])
def test_the_cards_are_valid_before_they_are_damaged(folder, card):
    assert model_of(folder, card).parameters


@settings(max_examples=500)
@given(st.sampled_from(CARDS), st.lists(st.tuples(st.integers(0, 999), st.booleans(), WORDS), min_size=1, max_size=3))
def test_a_damaged_card_is_read_or_refused(folder, card, changes):
    words = [word for word in card.replace("\n", " \n ").split(" ") if word]
    for place, replaces, word in changes:
        position = place % len(words)
        words[position : position + replaces] = [word]
    try:
        model = model_of(folder, " ".join(words))
    except InputError:
        return
    lay_out(model)
    for sample in (sample for channel in model.channels for sample in channel.samples):
        assert np.isfinite(sample.yields).all()
        assert sample.morphs is None or np.isfinite([sample.morphs.slope, sample.morphs.bend]).all()
    assert all(p.low <= p.init <= p.high and np.isfinite(p.init) for p in model.parameters.values())
