"""limitscan against the referee, on a few searches of each kind. scripts/studies/referee.py runs thousands."""

from dataclasses import replace

import pytest

import limitscan
from referee import formats, generators, invariances, questions
from referee.search import Effect


def assert_agreement(search, all_asked):
    model = formats.model_of(search)
    assert all_asked
    for asked in all_asked:
        assert not questions.disagreements(asked, questions.ask(model, asked)), asked


@pytest.mark.parametrize("seed", range(3 * len(generators.FORMULAE)))
def test_asymptotic_and_exact_results(seed):
    search = generators.make(seed)
    assert_agreement(search, questions.without_toys(search, seed))


@pytest.mark.parametrize("seed", range(len(generators.SHAPES)))
def test_general_shapes_and_envelopes(seed):
    search = generators.make(seed, kinds=generators.SHAPES)
    assert_agreement(search, questions.without_toys(search, seed))


@pytest.mark.parametrize(
    ("seed", "kinds"),
    [
        pytest.param(41041, None, id="a one-sided factor has a second minimum, although its exponential curves up"),
        pytest.param(41383, None, id="CLs+b rises again where a flat parameter meets its bound"),
        pytest.param(43958, None, id="an exact sum accepts a sliver a tenth above an outcome's first end"),
        pytest.param(52010, None, id="a deficit in ten million events empties a classical interval"),
        pytest.param(54874, None, id="a root has its best fit in a shallow valley behind the ridge at 0"),
        pytest.param(63225, None, id="CLs+b rises again, narrowly, where a free twin of the signal is used up"),
        pytest.param(73486, None, id="a classical interval is empty, and the Asimov statistic next to 0 is noise"),
        pytest.param(74161, None, id="two one-sided factors make a ring of a posterior"),
        pytest.param(1158, generators.SHAPES, id="a function that loses without signal wins once the peak has moved"),
    ],
)
@pytest.mark.slow
def test_rare_searches(seed, kinds):
    search = generators.make(seed, kinds=kinds)
    assert_agreement(search, questions.without_toys(search, seed))


@pytest.mark.parametrize("seed", [42, 235, 643])
@pytest.mark.slow
def test_envelopes_with_a_signal_that_is_uncertain_by_a_factor_of_two(seed):
    search = generators.make(seed, kinds=generators.SHAPES)
    for channel in search.channels:
        channel.samples[0].effects[:] = [Effect("lognormal", "eff", 2.0)]
    search = replace(search)  # which lists its parameters anew
    assert "envelope" in search.kind
    assert_agreement(search, questions.without_toys(search, seed))


# Each kind once, under the conventions in turn. The peaks, which come last, take too long and are left to the study.
@pytest.mark.parametrize("seed", [turn * (len(generators.TOYS) + 1) for turn in range(len(generators.TOYS) - 2)])
def test_results_from_toys(seed):
    search = generators.make(seed, small=True)
    assert_agreement(search, questions.with_toys(search, seed))


def test_toys_after_a_deficit_of_over_four_sigma():
    search = generators.make(5174, small=True)
    assert_agreement(search, questions.with_toys(search, 5174))


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(1187, id="a free background that is fitted to 0 does not make two bins one count"),
        pytest.param(1289, id="toys that equal the data tie with them, although two minima are nearly level"),
        pytest.param(1301, id="weights follow a fit that leaves 0 between two test points"),
    ],
)
@pytest.mark.slow
def test_precise_results_from_toys(seed):
    search = generators.make(seed, small=True)
    asked = questions.with_toys(search, seed)[1]
    result = questions.ask(formats.model_of(search), asked | {"settings": asked["settings"] | {"precision": 0.004}})
    right = [asked["answers"][name][-1] for name in ("observed", "expected")]  # a median on a step: its upper side
    assert [result.observed, result.expected[2]] == pytest.approx(right, rel=0.02)


@pytest.mark.parametrize("seed", range(len(invariances.SYMMETRIC)))
@pytest.mark.parametrize("check", invariances.CHECKS)
def test_the_default_limit_is_invariant(check, seed):
    search, fault = check(seed)
    assert fault is None, formats.inputs(search)


@pytest.mark.parametrize("kind", ["free", "control_counts", "tiny_bins", "large_counts", "interference", "square_root"])
def test_a_search_has_one_result_in_every_format(kind):
    search = generators.make(generators.FORMULAE.index(kind))
    models = [formats.model_of(replace(search, format=name)) for name in formats.formats_of(search)]
    first, *others = (limitscan.cls_limit(model, calculator="asymptotic") for model in models)
    assert others
    for other in others:
        assert (other.observed, *other.expected) == pytest.approx((first.observed, *first.expected), rel=1e-3)
