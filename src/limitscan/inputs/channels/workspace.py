"""A RooFit workspace with its pdf, constraints and data: one file for all points, or one for each."""

import gc
from abc import abstractmethod
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from limitscan.config.base import Name
from limitscan.config.channels import ImportSettings
from limitscan.config.points import Listing
from limitscan.errors import InputError, located
from limitscan.inputs.channels.reader import ChannelReader, Context
from limitscan.inputs.points.grid import Point
from limitscan.inputs.points.patterns import FilePattern
from limitscan.inputs.roofit.graph import Graph, ModelConfig, Variable
from limitscan.inputs.roofit.naming import observed_one
from limitscan.inputs.roofit.rootfile.workspaces import WorkspaceFile
from limitscan.inputs.roofit.whole.assembly import whole_model
from limitscan.model.spec import Model
from limitscan.words import suggestion

_USUAL_CONFIG = "ModelConfig"


class GraphSettings(ImportSettings):
    """What outranks a file's own description of its model, or stands for it where there is none."""

    pdf: Name | None = None
    """The name of the model's pdf. By default that of the `ModelConfig` or analysis."""
    data: Name | None = None
    """The name of the dataset. By default the observed one."""
    poi: Name | None = None
    """The parameter of interest. By default that of the `ModelConfig` or analysis."""
    integrate_bins: bool = False
    """Whether binned data are compared with a pdf's integral over each bin, and not with its value at the centre."""


class WorkspaceSettings(GraphSettings):
    """A whole model in a RooFit workspace."""

    workspace: Name
    """The ROOT file. With `{mass}` in its path there is one for each point."""
    name: Name | None = None
    """The workspace's name, if the file holds several."""
    model_config_name: Name | None = Field(None, alias="model_config")  # pydantic has a `model_config` of its own
    """The name of its `ModelConfig`. By default `ModelConfig`, or the only one."""


S = TypeVar("S", bound=GraphSettings)


class GraphReader(ChannelReader[S]):
    """What the readers of workspaces and HS3 files share. `KEY` is the setting that names the files."""

    KEY: str

    def __init__(self, name: str, given: dict[str, Any], context: Context) -> None:
        super().__init__(name, given, context)
        self.files = FilePattern(getattr(self.settings, self.KEY), context)
        self._open: dict[Path, tuple[Graph, ModelConfig | None]] = {}
        self._model = lru_cache(2)(self._built)

    @abstractmethod
    def graph(self, path: Path) -> tuple[Graph, ModelConfig | None]:
        """Return a file's graph and the description of its model."""

    @property
    def is_projected(self) -> bool:
        return self.settings.scale is not None

    @property
    def integrates_bins(self) -> bool:
        return self.settings.integrate_bins

    def offered(self) -> Listing | None:
        with located(self.where):
            return self.files.offered()

    def has(self, point: Point) -> bool:
        return self.files.has(point)

    def model(self, point: Point) -> Model:
        declared = tuple(self.context.parameters_at(point).items())
        with located(self.where):
            return self._model(self.files.path(point), declared)

    def _built(self, path: Path, declared: tuple[tuple[str, float | None], ...]) -> Model:
        if path not in self._open:
            self._open.clear()
            gc.collect(1)  # a graph refers to itself, and would keep its file's bytes for dozens of points
            self._open[path] = self.graph(path)
        graph, given = self._open[path]
        settings = self.settings
        config = given or ModelConfig("", "")
        pois = (settings.poi,) if settings.poi else _free_ones(graph, config.pois)
        config = replace(config, pdf=settings.pdf or config.pdf, pois=pois)
        if missing := [key for key, value in (("pdf", config.pdf), ("poi", pois)) if not value]:
            raise InputError(f"{graph.where} does not say all that its model needs. Give {' and '.join(missing)}.")
        data = graph.dataset(settings.data or config.data or observed_one(list(graph.main_data), graph.where, "data"))
        return whole_model(graph, config, data, self, dict(declared))


def _free_ones(graph: Graph, pois: tuple[str, ...]) -> tuple[str, ...]:
    """Leave out the constant ones, such as a mass beside a signal strength, unless all are constant."""
    return (
        tuple(name for name in pois if isinstance(x := graph.nodes.get(name), Variable) and not x.is_constant) or pois
    )


class Reader(GraphReader[WorkspaceSettings]):
    Settings = WorkspaceSettings
    KEY = "workspace"

    def graph(self, path: Path) -> tuple[Graph, ModelConfig | None]:
        sources, name = self.context.sources, self.settings.model_config_name
        graph = WorkspaceFile(sources.read(path), sources.label(path)).workspace(self.settings.name)
        known = graph.model_configs
        if name is None and (len(known) <= 1 or _USUAL_CONFIG in known):
            return graph, known.get(_USUAL_CONFIG) or next(iter(known.values()), None)
        if name is None or name not in known:
            problem = f"has no ModelConfig {name}" if name else "has several ModelConfigs. Give model_config"
            raise InputError(f"{graph.where} {problem}. {suggestion(name or '', known)}")
        return graph, known[name]
