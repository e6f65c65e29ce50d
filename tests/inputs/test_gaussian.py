"""Gaussian measurements, and counts whose background has a covariance matrix."""

import numpy as np
import pytest
import uproot
from made_up_spectra import limits, model_of
from scipy.optimize import minimize
from scipy.special import kl_div, ndtr, ndtri

import limitscan
from limitscan import InputError
from limitscan.model.codec import digest
from limitscan.statistics.asimov import Analysis

COVARIANCE = np.array([[4.0, 2.4, -1.0], [2.4, 9.0, 1.5], [-1.0, 1.5, 6.25]])
OBSERVED, SIGNAL = np.array([1.5, -2.0, 3.0]), np.array([2.0, 1.0, 0.5])
CORRELATED = {"observed": OBSERVED.tolist(), "signal": SIGNAL.tolist(), "covariance": COVARIANCE.tolist()}


def cls_limit_in_sigma(estimate):
    return estimate + ndtri(1 - 0.05 * ndtr(estimate))


@pytest.mark.parametrize("value", [-2.5, 0.0, 1.3])
def test_one_measurement_has_the_closed_form(value):
    limit = limitscan.cls_limit(model_of({"observed": 7 + 2 * value, "sigma": 2, "signal": 4, "backgrounds": {"b": 7}}))
    assert limit.observed == pytest.approx(cls_limit_in_sigma(value) / 2, rel=1e-4)


@pytest.mark.parametrize(("calculator", "tolerance"), [("exact", 1e-4), ("asymptotic", 1e-4), ("toys", 0.06)])
def test_correlated_measurements_are_their_weighted_mean(calculator, tolerance):
    weights = np.linalg.solve(COVARIANCE, SIGNAL)
    sigma = (weights @ SIGNAL) ** -0.5
    limit = limitscan.cls_limit(model_of(CORRELATED), calculator=calculator)
    assert limit.observed == pytest.approx(sigma * cls_limit_in_sigma(sigma * weights @ OBSERVED), rel=tolerance)


def test_uncertainties_act_on_the_measurements_and_not_on_their_combinations():
    background = {"yields": [5, 6, 7], "uncertainties": {"tilt": ["30%", "10%", "0%"]}}
    signal = {"yields": SIGNAL.tolist(), "uncertainties": {"shift": {"sigma": [0.5, 0, 0.2]}}}
    profile = Analysis(model_of(CORRELATED | {"signal": signal, "backgrounds": {"b": background}})).data

    def nll(p):
        rest = OBSERVED - 2 * (SIGNAL + p[0] * np.array([0.5, 0, 0.2])) - [5, 6, 7] * np.array([1.3, 1.1, 1]) ** p[1]
        return (rest @ np.linalg.solve(COVARIANCE, rest) + p @ p) / 2

    assert profile.at(2.0).nll == pytest.approx(minimize(nll, [0, 0]).fun, abs=1e-6)


def test_a_projected_measurement_gains_as_the_square_root():
    assert limits(model_of(CORRELATED | {"scale": 4})) == pytest.approx(limits(model_of(CORRELATED))[1:] / 2, rel=1e-4)


def test_the_simplified_likelihood_is_poisson_times_a_multivariate_gaussian():
    counts, background = np.array([28, 41, 12]), np.array([25.0, 44, 15])
    sample = {"yields": background.tolist(), "covariance": COVARIANCE.tolist()}
    profile = Analysis(
        model_of({"observed": counts.tolist(), "signal": SIGNAL.tolist(), "backgrounds": {"b": sample}})
    ).data

    def nll(shifts, mu):
        return (
            kl_div(counts, mu * SIGNAL + background + shifts).sum() + shifts @ np.linalg.solve(COVARIANCE, shifts) / 2
        )

    for mu in (0.0, 5.0):
        assert profile.at(mu).nll == pytest.approx(minimize(nll, np.zeros(3), (mu,)).fun, abs=1e-6)


def test_a_fully_correlated_background_is_one_uncertainty():
    def channel(background):
        return model_of({"observed": [9, 4], "signal": [2, 3], "backgrounds": {"b": {"yields": [8, 5]} | background}})

    as_matrix, as_shift = {"covariance": [[4, 2], [2, 1]]}, {"uncertainties": {"u": {"sigma": [2, 1]}}}
    assert limits(channel(as_matrix)) == pytest.approx(limits(channel(as_shift)), rel=1e-5)


def test_rows_and_columns_of_a_matrix_must_agree_on_the_order_of_named_bins(tmp_path):
    (tmp_path / "m.csv").write_text("c,b,a,bin\n-1,2.4,4,a\n1.5,9,2.4,b\n6.25,1.5,-1,c\n")
    with pytest.raises(InputError, match="rows in another order than its columns"):
        model_of(CORRELATED | {"covariance": {"table": str(tmp_path / "m.csv")}})


def test_every_spelling_of_a_matrix_is_one_model(tmp_path):
    pairs = [(i, j) for i in (2, 0, 1) for j in range(3)]
    texts = {
        "square.csv": "a,b,c\n4,2.4,-1\n2.4,9,1.5\n-1,1.5,6.25\n",
        "labelled.csv": "a,b,c,bin,note\n4,2.4,-1,A,x\n2.4,9,1.5,B,x\n-1,1.5,6.25,C,x\n",
        "numbered.csv": "bin,10,9,8\n9,1.5,9,2.4\n8,-1,2.4,4\n10,6.25,1.5,-1\n",
        "pandas.csv": ",0,1,2\n0,4,2.4,-1\n1,2.4,9,1.5\n2,-1,1.5,6.25\n",
        "pandas without index.csv": "0,1,2\n4,2.4,-1\n2.4,9,1.5\n-1,1.5,6.25\n",
        "numpy.txt": "# Matrix\n4 2.4 -1\n2.4 9 1.5\n-1 1.5 6.25\n",
        "no header.csv": "Matrix\n4;2,4;-1\n2,4;9;1,5\n-1;1,5;6,25\n",
        "pairs.csv": "i,j,cov\n" + "".join(f"{i + 8},{j + 8},{COVARIANCE[i, j]}\n" for i, j in pairs),
        "triangle.csv": "i,j,cov\n" + "".join(f"{i},{j},{COVARIANCE[i, j]}\n" for i, j in pairs if i <= j),
    }
    with uproot.recreate(tmp_path / "matrix.root") as file:
        file["cov"] = (COVARIANCE, np.arange(4.0), np.arange(4.0))
    forms = [{"root": str(tmp_path / "matrix.root"), "histogram": "cov"}]
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        forms.append({"table": str(tmp_path / name)} | ({"column": "cov", "bins": ["i", "j"]} if "cov" in text else {}))
    assert {digest(model_of(CORRELATED | {"covariance": form})) for form in forms} == {digest(model_of(CORRELATED))}
    sigmas = np.sqrt(COVARIANCE.diagonal())
    split = {
        "covariance": None,
        "sigma": sigmas.tolist(),
        "correlation": (COVARIANCE / np.outer(sigmas, sigmas)).tolist(),
    }
    assert limits(model_of(CORRELATED | split)) == pytest.approx(limits(model_of(CORRELATED)), rel=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"covariance": [[4, 1], [1, 9]]}, "has 2 rows, but there are 3"),
        ({"covariance": [[4, 1, 0], [0, 9, 0], [0, 0, 1]]}, "not symmetric: row 1, column 2"),
        ({"covariance": [[4, 7, 0], [7, 9, 0], [0, 0, 1]]}, "negative variance"),
        ({"covariance": [[4, 6, 0], [6, 9, 0], [0, 0, 1]]}, "has no variance"),
        ({"covariance": [4, 9, 1]}, "a list of rows"),
        ({"sigma": 1}, "give sigma, sigma and correlation, or covariance"),
        ({"covariance": None, "sigma": [1, 0, 1]}, "above 0"),
        ({"covariance": None, "sigma": 1, "correlation": COVARIANCE.tolist()}, "diagonal must be 1"),
    ],
)
def test_a_mistake_is_named(change, message):
    with pytest.raises(InputError, match=message):
        model_of(CORRELATED | change)
