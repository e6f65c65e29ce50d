"""The published formats and techniques that a scan's models are made with, by their names in the run's citations."""

from collections.abc import Iterable, Iterator
from typing import Any

from limitscan.config.scan import Config
from limitscan.model.spec import Discrete, Model, PerBin

_FORMATS = {"histfactory": "HistFactory", "datacard": "datacards", "workspace": "RooFit models", "hs3": "RooFit models"}


def ingredients(config: Config, models: Iterable[Model]) -> list[str]:
    found, has_histograms = set(), False
    for model in models:
        if any(isinstance(one.constraint, Discrete) and not one.fixed for one in model.parameters.values()):
            found.add("discrete profiling")
        if "MC statistics" not in found and any(_is_simulation(one) for c in model.channels for one in c.per_bin):
            found.add("MC statistics")
        has_histograms = has_histograms or any(channel.n_bins > 1 for channel in model.channels)
    for channel in config.channels.values():
        found.update(_as_written(channel, has_histograms))
    return sorted(found)


def _is_simulation(per_bin: PerBin) -> bool:
    """Whether it is `mc_errors`, `staterror` or `autoMCStats`. Other Poisson factors are control counts."""
    return (per_bin.kind in ("gaussian", "shift") or per_bin.name.endswith("_poisson")) and bool(per_bin.size.any())


def _as_written(channel: dict[str, Any], has_histograms: bool) -> Iterator[str]:
    yield from (name for key, name in _FORMATS.items() if key in channel)
    if any(isinstance(one, dict) and one.get("covariance") for one in channel.get("backgrounds", {}).values()):
        yield "simplified likelihood"
    for signal in filter(None, (channel.get("signal"), *channel.get("signals", {}).values())):
        given = signal if isinstance(signal, dict) else {}
        if has_histograms and "shape" not in given and given.get("interpolate", channel.get("interpolate")):
            yield "template interpolation"
