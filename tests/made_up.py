"""Made-up models for tests."""

import numpy as np
import pytest

import limitscan
from limitscan.model.spec import (
    MU,
    SQRT_MU,
    Channel,
    Factors,
    Formula,
    Gaussian,
    Model,
    Morphs,
    Parameter,
    Peak,
    PerBin,
    Poisson,
    Sample,
)

UNIT_GAUSSIAN = Parameter(0.0, -5.0, 5.0, Gaussian())


def typed(**channels):
    """Return the model of some channels, written as in a config."""
    return limitscan.load({"points": {"mass": [1]}, "channels": channels}).model(mass=1)


def count(observed, background, signal=1.0, *, on_background=None, on_signal=None):
    """Return one count, with optional uncertainties such as "10%"."""

    def sample(yields, name, size):
        return {"yields": yields, "uncertainties": {name: size} if size else {}}

    backgrounds = {"b": sample(background, "norm", on_background)}
    return typed(sr={"observed": observed, "signal": sample(signal, "eff", on_signal), "backgrounds": backgrounds})


def gaussian(measured, sigma=1.0):
    """Return a Gaussian measurement of mu."""
    signal = Sample("signal", np.ones(1), (MU,))
    return Model((Channel("x", np.array([measured], float), (signal,), sigmas=np.array([sigma], float)),))


def interfering(observed):
    """Return two counts with means 100 + 8 mu - 3 sqrt(mu) and 200 + 10 mu + 6 sqrt(mu)."""
    samples = (
        Sample("signal", np.array([8.0, 10]), (MU,)),
        Sample("interference", np.array([-3.0, 6]), (SQRT_MU,)),
        Sample("background", np.array([100.0, 200])),
    )
    return Model((Channel("sr", np.array(observed, float), samples),))


def with_every_term(seed, *, interference=False):
    """Return a random model that uses every kind of term that the kernels know."""
    rng = np.random.default_rng(seed)
    bins = 4

    def yields(size=20.0):
        return rng.uniform(0.3, 1, bins) * size

    def factors(*names):
        return Factors(names, rng.uniform(0.9, 1.3, len(names)), rng.uniform(0.7, 1.1, len(names)))

    def morphs(size, *names):
        slope, bend = rng.normal(0, size, (2, len(names), bins))
        return Morphs(names, slope, bend / 2, rng.choice([1.0, 0.5, 2.0], len(names)))

    signal = Sample("signal", yields(5), (MU, "lumi"), factors("a"), factors("b"), morphs(0.3, "a", "c"))
    samples = (
        signal,
        Sample("linear", yields(), ("free", "lumi"), factors("a", "b"), morphs=morphs(1, "b", "c")),
        Sample("log", yields(), ("ratio",), None, factors("c", "d"), morphs(0.1, "a", "d"), "log", normalised=True),
        Sample("clipped", yields(), ("control",), morphs=morphs(5, "d", "fixed"), link="clipped", normalised=True),
        *([Sample("interference", -yields(2), (SQRT_MU,), factors("b"))] if interference else []),
    )
    per_bin = (
        PerBin("stat", "gaussian", (0, 1, 2), np.array([0.1, 0.2, 0.0, 0.1])),
        PerBin("shape", "poisson", (1,), yields()),
        PerBin("floating", "free", (3,), np.array([1.0, 0.0, 0.0, 0.0])),
        PerBin("pooled", "shift", (0, 1, 2), np.ones(bins), rng.uniform(0.5, 2, (3, bins))),
        PerBin("own", "shift", (0,), np.ones(bins), rng.uniform(0.1, 0.3, (1, bins))),
    )
    edges, events = np.linspace(-3, 3, bins + 1), rng.normal(0, 1, bins)
    flat = Sample("flat", yields(), ("functions",))

    def peak(low, high):
        return Sample("peak", np.full(bins, 9.0), (MU,), peak=Peak("gaussian", "c", "width", (), low, high))

    formulas = {
        "ratio": Formula("div", (Formula("mul", ("free", "free")), Formula("add", ("control", 0.5)))),
        "width": Formula("pow", (Formula("sqrt", ("lumi",)), Formula("sub", ("d", Formula("log", ("free",)))))),
        "functions": Formula("max", (Formula("exp", (Formula("tanh", (Formula("sin", ("a",)),)),)), 0.01)),
        "wave": Formula("erf", (Formula("atan", (Formula("cos", ("b",)),)),)),
        "more": Formula("abs", (Formula("min", (Formula("sub", ("wave", 1.5)), 9.0)),)),
    }
    channels = (
        Channel("counts", rng.poisson(45, bins).astype(float), samples, per_bin),
        Channel("binned", np.array([0.0, 15, 19, 12]), (peak(edges[:-1], edges[1:]), flat)),
        Channel("events", np.array([1.0, 1, 0, 0]), (peak(events, events), flat), weights=np.array([0, 0, 0.1, 0.2])),
        Channel("measured", yields(), (signal, Sample("b", yields(), ("more",))), sigmas=yields(5)),
    )
    parameters = dict.fromkeys("abc", UNIT_GAUSSIAN) | {
        "d": Parameter(0.0, constraint=Gaussian(0.1, 1.0, 0.7)),
        "lumi": Parameter(1.0, 0.5, 1.5, Gaussian(1.0, 0.05)),
        "free": Parameter(1.0, 0.01, 10.0),
        "control": Parameter(1.0, 0.0, 10.0, Poisson(12.0, 12.0)),
        "fixed": Parameter(0.3, fixed=True),
    }
    return Model(channels, parameters, formulas)


def assert_derivatives_match(likelihood, x, *, step):
    """Compare the gradient and the Hessian with central differences."""
    data = likelihood.observed
    floating = [likelihood.mu_index, *likelihood.nuisances]
    gradient, hessian = likelihood.derivatives(data, x)
    for slot in floating:
        nudge = step * (np.arange(len(x)) == slot)
        slope = (likelihood.nll(data, x + nudge) - likelihood.nll(data, x - nudge)) / (2 * step)
        column = (likelihood.derivatives(data, x + nudge)[0] - likelihood.derivatives(data, x - nudge)[0]) / (2 * step)
        assert gradient[slot] == pytest.approx(slope, rel=1e-5, abs=1e-6)
        assert hessian[slot, floating] == pytest.approx(column[floating], rel=1e-4, abs=1e-5)
