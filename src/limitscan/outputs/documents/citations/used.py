"""What a run has used. That is read from its results, since `calculator: auto` chooses at each point."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from limitscan.config.methods import METHODS
from limitscan.outputs.documents.citations.papers import PAPERS, Paper
from limitscan.outputs.run import FinishedRun

_OF_METHOD = {
    "cls": "CLs",
    "model_independent": "CLs",
    "two_hypotheses": "CLs",
    "fc": "unified intervals",
    "classical": "classical intervals",
    "profile_likelihood": "Wilks' theorem",
    "f_test": "Wilks' theorem",
    "diagnostics": "asymptotic formulae",
    "coverage": "asymptotic formulae",
}


def cited(run: FinishedRun) -> dict[str, tuple[Paper, ...]]:
    """Return the papers for the models and for each method that gave a result, by what they are cited for."""
    methods, used = run.presentation.methods, set(run.presentation.ingredients)
    tables = {name: run.table(name) for name in {METHODS[settings["method"]].table for settings in methods.values()}}
    for label, settings in methods.items():
        rows = tables[METHODS[settings["method"]].table]
        rows = rows[rows["method"] == label]
        if _values(rows, "status") - {"failed"}:
            used.update(_of_method(settings), _of_calculators(settings, rows))
    if "discovery" in tables and _values(tables["discovery"], "global_p0_upcrossings"):
        used.add("look-elsewhere effect")
    if "diagnostics" in tables and len(run.table("goodness_of_fit")):
        used.add("goodness of fit")
    return {topic: papers for topic, papers in PAPERS.items() if topic in used}


def _values(rows: pd.DataFrame, column: str) -> set[Any]:
    return set(rows[column].dropna().unique()) if column in rows else set()


def _of_method(settings: dict[str, Any]) -> Iterator[str]:
    names = (settings["method"], settings.get("of"))  # `coverage` runs the method that it checks
    yield from (_OF_METHOD[name] for name in names if name in _OF_METHOD)
    if settings["method"] == "optimum_interval":
        yield "maximum gap" if settings.get("most_events") == 0 else "optimum interval"
    if settings.get("power"):
        yield "power constraint"


def _of_calculators(settings: dict[str, Any], rows: pd.DataFrame) -> Iterator[str]:
    method = settings["method"]
    calculators = _values(rows, "reference" if method == "coverage" else "calculator")
    if "asymptotic" in calculators:
        yield "Wilks' theorem" if method == "confidence_region" else "asymptotic formulae"
    if "toys" not in calculators or method == "bayes":  # whose toys are plain, and only for the expected limit
        return
    yield "reweighted toys"
    if method == "confidence_region":
        yield "unified intervals"
    elif "nuisances" not in rows or _values(rows, "nuisances"):  # that column is empty without nuisance parameters
        yield "hybrid toys" if settings.get("nuisances") == "hybrid" else "frequentist toys"
