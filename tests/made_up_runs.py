"""Folders of made-up results, as a run leaves them for the outputs."""

from itertools import product
from statistics import NormalDist

import numpy as np
import pandas as pd

from limitscan.outputs.presentation import PRESENTATION_FILE, Presentation

EXPECTED = {"expected_m2": 0.54, "expected_m1": 0.72, "expected": 1.0, "expected_p1": 1.39, "expected_p2": 1.87}
CLS = {"cls": {"method": "cls", "seed": 1}}
phi = np.vectorize(NormalDist().cdf)


def grid(**axes):
    columns = zip(*product(*axes.values()), strict=True)
    return {name: np.array(column) for name, column in zip(axes, columns, strict=True)}


def limit_rows(points, median, observed=None, **columns):
    """Rows of limits.parquet with the bands of an asymptotic limit. A median of NaN is a failed point."""
    median = np.asarray(median, dtype=float)
    failed = np.isnan(median)
    return pd.DataFrame(
        {
            **points,
            "combination": "all",
            "method": "cls",
            "cl": 0.95,
            "calculator": np.where(failed, None, "asymptotic"),
            "observed": np.where(failed, np.nan, median if observed is None else observed),
            **{name: factor * median for name, factor in EXPECTED.items()},
            "status": np.where(failed, "failed", np.where(np.isinf(median), "no_sensitivity", "ok")),
            "message": np.where(failed, "the fit did not converge", ""),
            **columns,
        }
    )


def point_details(coordinates, median, combination="all"):
    """One point's tables of details, for a Gaussian measurement whose result is the background's median."""
    sigma, source = median / 1.96, {**coordinates, "combination": combination, "method": "cls"}
    mu = np.linspace(0, 2.5 * median, 40)
    bands = {name: phi(n - mu / sigma) / phi(n) for n, name in enumerate(EXPECTED, start=-2)}
    curves = {"mu": mu, "observed": bands["expected"], **bands, "clsb": phi(-mu / sigma), "clb": 0.5}
    q = np.linspace(0, 16, 41)
    below = {"signal": phi(np.sqrt(q)), "background": phi(np.sqrt(q) - 1.96)}
    statistic = {name: np.diff(np.append(0, values[1:])) for name, values in below.items()}
    pulls = np.linspace(-3.5, 3.5, 400)
    limits = sigma * np.array([n + NormalDist().inv_cdf(1 - 0.05 * phi(n)) for n in pulls])
    edges = np.linspace(limits[0], limits[-1], 31)
    probability = np.diff(np.interp(edges, limits, phi(pulls)))
    tables = {
        "curves": curves,
        "distributions": {"mu": median, "q_low": q[:-1], "q_high": q[1:], **statistic, "q_observed": 3.84},
        "limit_distribution": {"mu_low": edges[:-1], "mu_high": edges[1:], "probability": probability},
    }
    return {name: pd.DataFrame(source | columns) for name, columns in tables.items()}


def make_run(folder, points, limits, tables=None, **presentation):
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in {"limits": limits, **(tables or {})}.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)
    defaults = {"name": "made-up", "axes": list(points), "methods": CLS}
    defaults["combinations"] = list(dict.fromkeys(limits["combination"]))
    columns = {name: np.asarray(values).tolist() for name, values in points.items()}
    (folder / PRESENTATION_FILE).write_bytes(Presentation(points=columns, **defaults | presentation).encode())
    return folder
