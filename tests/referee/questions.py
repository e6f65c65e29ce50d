"""What to ask limitscan about a search, the referee's answers, and whether the two agree.

A question is a function's name, its settings, and for each attribute of the result the range of right values.
"""

import numpy as np
from scipy.special import ndtri

import limitscan
from referee import formulae, sums
from referee.formulae import Formulae
from referee.generators import FORMULAE, TOYS, only_signal
from referee.posterior import bayes_limit

BAND_NAMES = ("expected_m2", "expected_m1", "expected", "expected_p1", "expected_p2")
COARSE, FINE = 8192, 65536  # points of the quadrature that stands in for toys
CLEAR_OF_ZERO = 0.05  # a fit that leaves less of a morphed sample depends on how the sample is clipped


def question(function, settings, **answers):
    ranges = {name: [float(np.min(value)), float(np.max(value))] for name, value in answers.items()}
    return {"function": function, "settings": settings, "answers": ranges}


def _six(values):
    return dict(zip(("observed", *BAND_NAMES), values, strict=True))


def _nominal_yields(search):
    background, total = search.expectation(search.nominal([0, 1]))[:, : search.bins]
    return total - background, background


def without_toys(search, seed):
    """The questions for the asymptotic and the exact calculator. None if a fit that matters empties a sample."""
    if search.kind == "two_signals":
        module, calculator = (formulae, "asymptotic") if search.parameters else (sums, "exact")
        answers = module.two_hypotheses(only_signal(search, "sig"), only_signal(search, "other"))
        settings = {"calculator": calculator, "baseline": "sig", "alternative": "other"}
        return [question("two_hypotheses", settings, **answers)]
    referee = Formulae(search)
    questions = _exact(referee) if search.kind.startswith("known") else _asymptotic(referee, seed)
    if questions and seed // len(FORMULAE) % 3 == 0 and search.bins < 8 and (limit := bayes_limit(referee)):
        questions.append(question("bayes_limit", {"calculator": "asymptotic"}, observed=limit))
    return questions


def _asymptotic(referee, seed):
    search, settings = referee.search, {"calculator": "asymptotic"}
    limits = referee.ends(referee.cls, 0.05)[:, 1]
    fits = [referee.data.point(np.array([0, referee.mu_hat, limits[0]])[: 2 + np.isfinite(limits[0])])]
    fits.append(referee.asimov.point(np.r_[0, limits[np.isfinite(limits)]]))
    if search.least_template(np.vstack(fits)) < CLEAR_OF_ZERO:
        return []
    questions = [question("cls_limit", settings, **_six(limits))]
    if np.isfinite(limits[0]):
        mu = float(f"{max(0.9 * limits[0], (limits[0] + referee.mu_hat) / 2):.5g}")
        tested = np.array([mu])
        answers = {"cls": referee.cls(tested)[0], "clsb": referee.clsb(tested)[0], "expected": referee.cls(tested)[3]}
        questions.append(question("hypotest", settings | {"mu": mu}, **answers))
    answers = {"significance": referee.significance()}
    # Signal in a bin without background has an infinite q0.
    if search.least_template(referee.data.point(1.0)) > CLEAR_OF_ZERO and _nominal_yields(search)[1].all():
        answers["expected_significance"] = referee.expected_significance()
    questions.append(question("discovery", settings, **answers))
    match seed // len(FORMULAE) % 3:
        case 0 if not search.turns:
            referee.statistic = "tevatron"
            limits = referee.ends(referee.cls, 0.05)[:, 1]
            questions.append(question("cls_limit", settings | {"statistic": "tevatron"}, **_six(limits)))
        case 1:
            ends = referee.ends(referee.unified, 0.1)
            answers = {"observed_lower": ends[0, 0]} | _six(ends[:, 1])
            if search.turns:  # no formula holds: the boundary at μ = 0 has its full effect, or none, or some
                both = np.vstack([ends[:1], referee.ends(referee.wilks, 0.1)])
                answers = {"observed_lower": both[:, 0], "observed": both[:, 1]}
            questions.append(question("fc_interval", settings, **answers))
        case 2 if not search.turns:
            questions.append(question("classical_interval", settings, **_six(referee.ends(referee.clsb, 0.05)[:, 1])))
    return questions


def _exact(referee):
    search, settings = referee.search, {"calculator": "exact"}
    signal, background = _nominal_yields(search)
    events = signal.sum()
    highest = 1.3 * referee.ends(referee.cls, 0.05)[:, 1].max() + 3 / events
    grid = np.r_[0, np.geomspace(1e-4, 0.1, 40, endpoint=False), np.geomspace(0.1, 1, 330)] * highest
    outcomes = sums.enumerated(search, grid)
    cls = outcomes.p_values("cls")
    ends = outcomes.upper_ends(cls, 0.05)[1]
    at = np.searchsorted(grid, 0.8 * ends[0])
    questions = [
        question("cls_limit", settings, **_six([ends[0], *outcomes.bands(ends, 1e-4)])),
        question("hypotest", settings | {"mu": float(grid[at])}, cls=cls[0, at]),
    ]
    if (p0 := outcomes.p0()) > 1e-6:  # the sum leaves out what is far less likely
        questions.append(question("discovery", settings, significance=-ndtri(p0)))
    if (end := outcomes.upper_ends(outcomes.p_values("classical"), 0.05)[1][0]) > 0.1 * highest:
        questions.append(question("classical_interval", settings, observed=end))
    if search.bins == 1:
        ends = sums.unified_count(search.data[0], background[0])
        questions.append(question("fc_interval", settings, observed_lower=ends[0] / events, observed=ends[1] / events))
    elif (end := outcomes.upper_ends(outcomes.p_values("fc"), 0.1)[1][0]) > 0.1 * highest:
        questions.append(question("fc_interval", settings, observed=end))
    return questions


def with_toys(search, seed, size=COARSE):
    """The questions for one convention of toys. `size` is the number of points in the quadrature."""
    turn = seed // len(TOYS)
    nuisances = ("auto", "frequentist", "auto", "hybrid")[turn % 4]
    if nuisances == "hybrid" and search.kind == "flat":  # the manual does not say whether a flat parameter is drawn
        nuisances = "frequentist"
    referee = Formulae(search)
    guesses = referee.ends(referee.cls, 0.05)[[0, 3], 1]
    low, high = 0.55 * guesses.min(), 2.2 * guesses.max()
    grid = np.r_[0, np.geomspace(low, high, int(np.log(high / low) / (0.16 if size <= COARSE else 0.08)) + 1)]
    outcomes = sums.integrated(referee, grid, nuisances, size)
    ties = sums.KeptTies(referee) if nuisances == "auto" and search.counted[0] else None
    settings = {"calculator": "toys", "nuisances": nuisances}

    def limits(function, method, alpha, **statistic):
        p_values = (outcomes.p_values(method, ties=ties, tie=tie, **statistic) for tie in (sums.TIE, sums.NEAR_TIE))
        ends = np.vstack([outcomes.upper_ends(p, alpha) for p in p_values])
        answers = {"observed": ends[:, 0], "expected": np.array([outcomes.bands(end, 0.015)[2] for end in ends])}
        answers = {name: ends for name, ends in answers.items() if low < ends.min() <= ends.max() < high}
        return question(function, settings | statistic, **answers)

    questions = [limits("cls_limit", "cls", 0.05)]
    signal = np.abs(_nominal_yields(search)[0])
    if turn // 4 % 3 == 1 and signal.max() < 0.99 * signal.sum():  # one count's upper ends are lengthened
        questions.append(limits("fc_interval", "fc", 0.1))
    elif turn // 4 % 3 == 2:
        questions.append(limits("cls_limit", "cls", 0.05, statistic="tevatron"))
    else:
        questions.append(limits("classical_interval", "classical", 0.05))
    if nuisances != "auto" and 0.01 < (p0 := outcomes.p0()) < 0.3:
        questions.append(question("discovery", settings, significance=-ndtri(p0)))
    return [asked for asked in questions if asked["answers"]]


def ask(model, asked):
    return getattr(limitscan, asked["function"])(model, **asked["settings"])


def disagreements(asked, result):
    """Return (attribute, right range, limitscan's value) where the two differ.

    Without toys a value may be 1% off, and with toys 5%; or four of its quoted errors, if that is more. A significance
    is held to that share of 1σ at least, and a lower end to that share of a tenth of the upper one.
    """
    if asked["function"] == "two_hypotheses" and result.status == "no_sensitivity":
        return [("q_observed", q, np.nan)] if abs((q := asked["answers"]["q_observed"])[0]) > 0.05 else []
    found, share = [], 0.05 if asked["settings"]["calculator"] == "toys" else 0.01
    for name, (low, high) in asked["answers"].items():
        if name in BAND_NAMES:
            value = result.expected[BAND_NAMES.index(name)] if result.expected else None
        else:
            value = getattr(result, name)
        if value is None:
            found.append((name, (low, high), np.nan))
            continue
        right = min(max(value, low), high)
        least = 1 if "significance" in name or name == "q_observed" else 0
        if name == "observed_lower":
            least = np.nan_to_num(asked["answers"]["observed"][0], posinf=1) / 10
        allowed = max(share * max(abs(right), least), 4 * getattr(result, f"{name}_error", 0))
        if value != right and not (np.isfinite(right) and abs(value - right) <= allowed):
            found.append((name, (low, high), value))
    return found
