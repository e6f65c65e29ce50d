"""A model's expected yields in plain NumPy, as `model.spec` describes them, for checking what the readers build."""

import numpy as np

from limitscan import InputError, load
from limitscan.model.formula import evaluate
from limitscan.model.spec import MU


def smooth_step(x):
    return np.sign(x) if abs(x) >= 1 else (3 * x**5 - 10 * x**3 + 15 * x) / 8


def code4(x, up, down):
    """Exponential outside ±1; inside, the polynomial of order 6 that joins it with two derivatives."""
    if abs(x) >= 1:
        return up**x if x > 0 else down**-x
    n = np.arange(1, 7)
    rows = [row for s in (1.0, -1.0) for row in (s**n, n * s ** (n - 1), n * (n - 1) * s ** (n - 2))]
    a, b = np.log(up), -np.log(down)
    return 1 + np.linalg.solve(rows, [up - 1, up * a, up * a * a, down - 1, down * b, down * b * b]) @ x**n


def sample_yields(sample, values):
    shift = np.zeros(len(sample.yields))
    if morphs := sample.morphs:
        for name, slope, bend in zip(morphs.names, morphs.slope, morphs.bend, strict=True):
            shift += values[name] * (slope + smooth_step(values[name]) * bend)
    result = sample.yields * np.exp(shift) if sample.link == "log" else sample.yields + shift
    result = np.maximum(result, 0) if sample.link == "clipped" else result
    if factors := sample.factors:
        for name, up, down in zip(factors.names, factors.up, factors.down, strict=True):
            result = result * code4(values[name], up, down)
    if factors := sample.log_factors:
        for name, up, down in zip(factors.names, factors.up, factors.down, strict=True):
            assert np.isclose(up * down, 1)
            result = result * up ** values[name]
    return result * np.prod([values[name] for name in sample.scales])


def expected(model, mu=0.0, per_bin=None, **moved):
    """Return all bins' yields. `per_bin` maps (channel, name) to factors; parameters not `moved` are nominal."""
    values = {MU: mu} | {name: parameter.init for name, parameter in model.parameters.items()} | moved
    values |= {name: evaluate(formula, values) for name, formula in model.formulas.items()}
    totals = []
    for channel in model.channels:
        yields = [sample_yields(sample, values) for sample in channel.samples]
        for factors in channel.per_bin:
            for position in factors.samples:
                yields[position] = yields[position] * (per_bin or {}).get((channel.name, factors.name), 1)
        totals.append(sum(yields))
    return np.concatenate(totals)


def scan_in(folder, config, **files):
    """Write a config and its files (`a_csv` is a.csv), and load it."""
    for name, content in {"scan_yaml": config, **files}.items():
        (folder / ".".join(name.rsplit("_", 1))).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
    return load(folder / "scan.yaml")


def refusal(folder, config, **files):
    """Return the message with which a config, or one of its models, is refused."""
    try:
        list(scan_in(folder, config, **files).models())
    except InputError as error:
        return str(error)
    raise AssertionError("the input was accepted")
