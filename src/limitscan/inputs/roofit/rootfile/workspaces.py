"""The workspaces in a ROOT file, as graphs."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any

from limitscan.errors import InputError
from limitscan.inputs.files.root.cursor import DAMAGE
from limitscan.inputs.files.root.keys import Key, KeyFile
from limitscan.inputs.files.sources import Sources
from limitscan.inputs.roofit.graph import Dataset, Graph, Lazy, ModelConfig, Node
from limitscan.inputs.roofit.rootfile.nodes import Converter, damaged
from limitscan.inputs.roofit.rootfile.records import Record, Records
from limitscan.inputs.roofit.rootfile.streamers import Streamers
from limitscan.words import suggestion

_SETS = {
    "pois": "fPOIName",
    "global_observables": "fGlobalObsName",
    "conditional_observables": "fConditionalObsName",
    "external_constraints": "fExtConstraintsName",
}


class WorkspaceFile:
    """The workspaces in `content`. Messages call the file `where`."""

    def __init__(self, content: bytes, where: str) -> None:
        self.where = where
        try:
            self._file = KeyFile(content)
            keys = {path: key for path, key in self._file.keys() if key.kind == "RooWorkspace"}  # noqa: SIM118
        except DAMAGE as error:
            raise damaged(where) from error
        self.workspaces: Lazy[Graph] = Lazy(lambda: keys, self._graph)

    def workspace(self, name: str | None = None) -> Graph:
        """Return a workspace by its path in the file. The only one needs none."""
        if not self.workspaces:
            raise InputError(f"{self.where} holds no RooWorkspace.")
        if name is None and len(self.workspaces) > 1:
            raise InputError(f"{self.where} holds several workspaces. Give name. {suggestion('', self.workspaces)}")
        if name is not None and name not in self.workspaces:
            raise InputError(f"{self.where} has no workspace {name}. {suggestion(name, self.workspaces)}")
        return self.workspaces[next(iter(self.workspaces)) if name is None else name]

    @cached_property
    def _streamers(self) -> Streamers:
        return Streamers(self._file.streamers())

    def _graph(self, key: Key) -> Graph:
        converter = Converter(self._file, self.where)
        workspace = converter.guarded(self._record, key)
        sets = converter.lazy(partial(workspace.need, "_namedSets", dict), lambda held: tuple(_by_name(held)))

        def listing(*members: str) -> Any:
            return lambda: {name: held for member in members for name, held in _by_name(workspace.get(member)).items()}

        return Graph(
            key.name,
            f"{self.where}: {key.name}",
            nodes=converter.lazy(listing("_allOwnedNodes"), partial(converter.node, kind=Node)),
            data=converter.lazy(listing("_embeddedDataList", "_dataList"), partial(converter.node, kind=Dataset)),
            main_data=converter.lazy(listing("_dataList"), id),
            sets=sets,
            model_configs=converter.lazy(partial(_model_configs, workspace), partial(_model_config, sets)),
        )

    def _record(self, key: Key) -> Record:
        cursor = self._file.open(key)
        workspace = Record(Records(cursor.data, self._streamers), key.kind, cursor.at)
        workspace.need("_allOwnedNodes", Record)
        return workspace


def _by_name(collection: Any) -> dict[str, Record]:
    return {record.name: record for record in collection.items()} if isinstance(collection, Record) else {}


def _model_configs(workspace: Record) -> dict[str, Record]:
    """Return them by the names under which they were imported. One that was renamed then is inside a wrapper."""
    objects = _by_name(workspace.get("_genObjects"))
    inner = {name: held.items()[:1] if held.kind == "RooTObjWrap" else [held] for name, held in objects.items()}
    return {name: held for name, own in inner.items() for held in own if held.kind == "RooStats::ModelConfig"}


def _model_config(sets: Lazy[tuple[str, ...]], record: Record) -> ModelConfig:
    named: dict[str, Any] = {field: sets.get(str(record.get(member)), ()) for field, member in _SETS.items()}
    return ModelConfig(record.name, record.need("fPdfName", str), data=record.need("fDataName", str), **named)


def open_workspaces(path: Path, sources: Sources) -> WorkspaceFile:
    return sources.once(("workspaces", path), lambda: WorkspaceFile(sources.read(path), sources.label(path)))
