"""Upper limits for particle physics searches."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that a run with nothing to do loads neither numba nor pandas.
_HOMES = {
    "InputError": "errors",
    "LimitscanError": "errors",
    "FitError": "errors",
    "load": "inputs.scan",
    "counting": "inputs.counting",
    "cls_limit": "methods.cls",
    "hypotest": "methods.cls",
    "fc_interval": "methods.fc",
    "classical_interval": "methods.classical",
    "bayes_limit": "methods.bayes",
    "profile_likelihood_limit": "methods.profile_likelihood",
    "optimum_interval": "methods.optimum_interval",
    "discovery": "methods.discovery",
    "look_elsewhere": "methods.discovery",
    "two_hypotheses": "methods.two_hypotheses",
    "model_independent": "methods.model_independent",
    "confidence_region": "methods.confidence_region",
    "fit": "methods.fit",
    "belt": "statistics.intervals.belts",
    "diagnose": "methods.diagnostics",
    "coverage": "methods.coverage",
    "f_test": "methods.f_test",
    "bias_study": "methods.bias",
    "plot": "outputs.plotting",
    "list_figures": "outputs.plotting",
    "SNAKEFILE": "pipeline.packaged",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'limitscan' has no attribute {name!r}")
    return getattr(import_module(f"limitscan.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
