"""An HS3 file: one for all points, or one for each."""

from pathlib import Path

from limitscan.config.base import Name
from limitscan.inputs.channels.histfactory.workspace import read_json
from limitscan.inputs.channels.workspace import GraphReader, GraphSettings
from limitscan.inputs.roofit.graph import Graph, ModelConfig
from limitscan.inputs.roofit.hs3.document import read_hs3


class HS3Settings(GraphSettings):
    hs3: Name
    analysis: Name | None = None


class Reader(GraphReader[HS3Settings]):
    Settings = HS3Settings
    KEY = "hs3"

    def graph(self, path: Path) -> tuple[Graph, ModelConfig | None]:
        sources = self.context.sources
        graph = read_hs3(read_json(path, sources, object), sources.label(path), self.settings.analysis)
        return graph, next(iter(graph.model_configs.values()), None)
