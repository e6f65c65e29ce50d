"""Processes as `figures.fit_plots` groups them, for figures and tables of yields."""

import numpy as np
import pandas as pd

from limitscan.config.figures import FitPlots
from limitscan.words import selects

_MOST_COLOURS = 6  # of ATLAS's short sequence
# Petroff's sequence for colour-blind readers (arXiv:2107.02270). CMS recommends it, and so does ATLAS for many
# processes. For few, ATLAS takes Okabe and Ito's. The first of each is the signal's.
_PETROFF = (
    "#bd1f01",
    "#3f90da",
    "#ffa90e",
    "#94a4a2",
    "#832db6",
    "#a96b59",
    "#92dadd",
    "#e76300",
    "#b9ac70",
    "#717581",
)
_OKABE_ITO = ("#d55e00", "#56b4e9", "#e69f00", "#f0e442", "#009e73", "#cc79a7", "#0072b2")


def palette(experiment: str | None, backgrounds: int) -> tuple[str, ...]:
    """Return the signal's colour, and then the backgrounds'."""
    return _OKABE_ITO if experiment == "ATLAS" and backgrounds <= _MOST_COLOURS else _PETROFF


def grouped(names: pd.Series, settings: FitPlots) -> pd.Series:
    """Return the first group that names each process, or else the process itself."""

    def group_of(name: str) -> str:
        groups = settings.processes.items()
        return next((key for key, own in groups if any(selects(pattern, name) for pattern in own.of or [key])), name)

    return names.map({name: group_of(name) for name in names.dropna().unique()})


def group_yields(yields: pd.DataFrame, covariances: pd.DataFrame, settings: FitPlots) -> pd.DataFrame:
    """Return one fit's `events` and `error` by kind, process and channel. Errors add up with their covariances."""
    rows = yields.assign(process=grouped(yields["process"], settings).fillna(""), variance=yields["error"] ** 2)
    sums = rows.groupby(["kind", "process", "channel"], sort=False)[["events", "variance"]].sum()
    if len(covariances):
        process, other = (grouped(covariances[name], settings) for name in ("process", "other"))
        within = covariances.assign(process=process)[process == other].groupby(["process", "channel"])["covariance"]
        sums["variance"] += 2 * within.sum().reindex(sums.droplevel("kind").index, fill_value=0.0).to_numpy()
    return sums.assign(error=np.sqrt(sums["variance"].clip(lower=0))).drop(columns="variance")
