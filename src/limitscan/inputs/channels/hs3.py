"""An HS3 file: one for all points, or one for each."""

from pathlib import Path

from limitscan.config.base import Name
from limitscan.inputs.channels.histfactory.workspace import read_json
from limitscan.inputs.channels.workspace import GraphReader, GraphSettings
from limitscan.inputs.roofit.graph import Graph, ModelConfig
from limitscan.inputs.roofit.hs3.document import read_hs3


class HS3Settings(GraphSettings):
    """A model in HS3, the JSON format of RooFit."""

    hs3: Name
    """The file. With `{mass}` in its path there is one for each point."""
    analysis: Name | None = None
    """The analysis in it. By default the one of the observed data."""


class Reader(GraphReader[HS3Settings]):
    Settings = HS3Settings
    KEY = "hs3"

    def graph(self, path: Path) -> tuple[Graph, ModelConfig | None]:
        sources = self.context.sources
        graph = read_hs3(read_json(path, sources, object), sources.label(path), self.settings.analysis)
        return graph, next(iter(graph.model_configs.values()), None)
