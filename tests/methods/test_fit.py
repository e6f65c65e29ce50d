"""`fit`, the `parameters` key, and another parameter of interest."""

import inspect
import pickle

import numpy as np
import pytest
from made_up import count
from pytest import approx

import limitscan
from limitscan import InputError
from limitscan.config.methods import METHODS

CARD = """
imax *
jmax *
kmax *
bin a b
observation 420 260
bin a a b b
process sig bkg other bkg
process 0 1 2 1
rate 20 400 10 230
lumi lnN - 1.05 - 1.05
k rateParam b other 1 [-20,20]
scale extArg 1 [const]
f rateParam a sig @0*1 scale
"""


def scan(folder, parameters, **rest):
    (folder / "card.txt").write_text(CARD)
    return limitscan.load({"channels": {"c": {"datacard": str(folder / "card.txt")}}, "parameters": parameters} | rest)


def test_the_fit_of_one_count_has_a_closed_form():
    model = count(130, 100.0, 2.0, on_background="10%")
    best = limitscan.fit(model)
    assert best.values == approx({"norm": 0, "mu": 15}, abs=1e-4)
    assert best.errors == approx({"norm": 1, "mu": np.sqrt(130 + (100 * np.log(1.1)) ** 2) / 2}, rel=1e-3)
    held = limitscan.fit(model, fixed={"mu": 5, "norm": 1})
    assert held.nll - best.nll == approx(120 - 130 + 130 * np.log(130 / 120) + 0.5, rel=1e-6)
    assert held.errors == {"norm": 0, "mu": 0}


def test_mu_is_not_negative_unless_its_range_says_so():
    channels = {"c": {"observed": 80, "signal": 2, "backgrounds": {"b": 100}}}
    bounded = limitscan.fit(limitscan.load({"channels": channels}).model())
    assert bounded.values["mu"] == 0
    assert np.isnan(bounded.errors["mu"])
    for low, best in ((-20, -10), (-4, -4)):
        model = limitscan.load({"channels": channels, "parameters": {"mu": {"from": low}}}).model()
        assert limitscan.fit(model).values["mu"] == approx(best, abs=1e-4)
        limit = limitscan.cls_limit(model)
        assert (limit.observed, limit.mu_hat) == approx((limitscan.cls_limit(count(80, 100, 2)).observed, best))


def test_a_fit_refuses_unknown_names_and_blinded_data():
    with pytest.raises(InputError, match=r"no parameter nrm.*norm"):
        limitscan.fit(count(3, 2.0, on_background="10%"), fixed={"nrm": 0})
    with pytest.raises(InputError, match="blinded"):
        limitscan.fit(limitscan.counting(observed=None, background=3))


def test_a_constant_may_follow_an_axis(tmp_path):
    both = scan(tmp_path, {"scale": {"value": {"formula": "g^2"}, "fixed": True}}, points={"g": [1, 2]})
    one, two = (limitscan.cls_limit(both.model(g=g), calculator="asymptotic").observed for g in (1, 2))
    assert one == approx(4 * two, rel=1e-4)


def test_the_end_of_mus_range_is_a_physical_bound(tmp_path):
    limit = limitscan.cls_limit(scan(tmp_path, {"mu": {"to": 2}}).model())
    assert (limit.observed, limit.status) == (2, "no_sensitivity")
    free, bounded = (limitscan.model_independent(scan(tmp_path, given).model()) for given in ({}, {"mu": {"to": 2}}))
    assert bounded == free  # whose limits are on events


def test_a_limit_on_another_parameter_is_that_of_the_same_model_typed(tmp_path):
    model = scan(
        tmp_path, {"mu": {"value": 0.5, "fixed": True}, "k": {"to": 1000}}, methods={"cls": {"poi": "k"}}
    ).model()
    backgrounds = {"b": {"yields": [400, 230], "uncertainties": {"lumi": "5%"}}, "sig": [10, 0]}
    typed = limitscan.load({"channels": {"c": {"observed": [420, 260], "signal": [0, 10], "backgrounds": backgrounds}}})
    for method in (limitscan.cls_limit, limitscan.fc_interval, limitscan.bayes_limit):
        found, wanted = method(model, poi="k"), method(typed.model())
        assert (found.observed, *found.expected) == approx((wanted.observed, *wanted.expected), rel=1e-3)


@pytest.mark.parametrize(
    ("parameters", "poi", "words"),
    [
        ({"lumy": {"fixed": True}}, "mu", r"parameters.*no parameter lumy.*lumi"),
        ({"k": {"from": 30}}, "mu", "parameters.k: the range of k"),
        ({"k": {"value": 50}}, "mu", "outside its range"),
        ({"mu": {"fixed": True}}, "mu", "must be free"),
        ({}, "k", "mu scales a process too"),
        ({"mu": {"fixed": True}}, "lumi", "must be free"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, parameters, poi, words):
    with pytest.raises(InputError, match=words):
        scan(tmp_path, parameters, methods={"cls": {"poi": poi}})


FUNCTIONS = {"cls_limit": "cls", "hypotest": "cls", "fc_interval": "fc", "classical_interval": "classical"}
FUNCTIONS |= {"bayes_limit": "bayes", "look_elsewhere": "discovery", "diagnose": "diagnostics", "bias_study": "bias"}
FUNCTIONS |= {name: name for name in ("discovery", "two_hypotheses", "model_independent", "f_test")}


@pytest.mark.parametrize(("function", "method"), FUNCTIONS.items())
def test_a_functions_keywords_are_its_methods_settings(function, method):
    fields, parameters = (
        METHODS[method].settings.model_fields,
        inspect.signature(getattr(limitscan, function)).parameters,
    )
    defaults = {name: field.default for name, field in fields.items() if not field.is_required()}
    assert fields.keys() - parameters.keys() <= {"poi"}
    assert all(parameters[name].default == value for name, value in defaults.items() if name in parameters)


@pytest.mark.parametrize(
    "function", ["cls_limit", "hypotest", "fc_interval", "bayes_limit", "discovery", "diagnose", "fit"]
)
def test_a_result_can_be_pickled(function):
    result = getattr(limitscan, function)(count(6, 3.0, on_background="20%"))
    copy = pickle.loads(pickle.dumps(result))
    assert copy == result
    if function in ("cls_limit", "hypotest", "fc_interval", "bayes_limit"):
        assert copy.details() == result.details() != {}
