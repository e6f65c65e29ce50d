"""A counting experiment from a few numbers."""

from collections.abc import Mapping
from typing import Any

from limitscan.inputs.scan import load
from limitscan.model.spec import Model


def counting(
    *,
    observed: Any,
    background: Any,
    signal: Any = 1,
    background_uncertainty: Any = None,
    signal_uncertainty: Any = None,
) -> Model:
    """Return the model of one count, or of several bins if lists are given.

    `observed` is the number of events seen, or None for a blind model. `background` and `signal` are the expected
    events, the latter at μ = 1. So with `signal=1`, μ is a number of events. An uncertainty is spelt as in a config:
    `"10%"`, `{"sigma": 0.8}`, `{"control_events": 20}` and so on.

    >>> model = limitscan.counting(observed=6, background=5.5, background_uncertainty="30%")
    """

    def sample(name: str, yields: Any, uncertainty: Any) -> Mapping[str, Any]:
        return {"yields": yields, "uncertainties": {} if uncertainty is None else {name: uncertainty}}

    channel = {
        "observed": observed,
        "signal": sample("signal", signal, signal_uncertainty),
        "backgrounds": {"background": sample("background", background, background_uncertainty)},
    }
    return load({"channels": {"count": channel}, "blind": observed is None}).model()
