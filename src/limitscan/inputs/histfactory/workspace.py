"""HistFactory JSON as typed records, and JSON patches applied to it.

Samples are nearly all of a workspace's bytes, and a signal patch seldom looks inside one. So they stay undecoded
text here: a patched workspace costs a few list copies, and a sample is known again by its text.
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import jsonpatch
import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType, field

from limitscan.errors import InputError, located
from limitscan.inputs.sources import Sources

T = TypeVar("T")


class ParameterConfig(Struct, forbid_unknown_fields=True):
    name: str
    inits: list[float] | None = None
    bounds: list[tuple[float, float]] | None = None
    auxdata: list[float] | None = None
    sigmas: list[float] | None = None
    factors: list[float] | None = None
    fixed: bool | None = None


class MeasurementConfig(Struct, forbid_unknown_fields=True):
    poi: str
    parameters: list[ParameterConfig] = []


class Measurement(Struct):
    name: str
    config: MeasurementConfig


class Observation(Struct):
    name: str
    data: Raw = Raw(b"null")  # decoded only if the channel is not blind


class _StoredChannel(Struct):
    name: str
    samples: list[Raw]


class _StoredWorkspace(Struct):
    channels: list[_StoredChannel]
    measurements: Raw
    observations: Raw = Raw(b"[]")
    version: str = "1.0.0"  # kept for a patch that tests it


class ChannelText(NamedTuple):
    name: str
    samples: list[bytes]  # bytes keep their hash, so a background is looked up at no cost


class Workspace(NamedTuple):
    channels: list[ChannelText]
    measurements: Raw
    observations: Raw
    version: str = "1.0.0"


class Operation(Struct):
    op: Literal["add", "remove", "replace", "move", "copy", "test"]
    path: str
    value: Raw = Raw()
    source: str | UnsetType = field(default=UNSET, name="from")


class PatchMetadata(Struct):
    name: str
    values: list[int | float | str]


class Patch(Struct):
    metadata: PatchMetadata
    patch: list[Operation]


class PatchsetMetadata(Struct):
    labels: list[str]
    digests: dict[str, str] = {}


class Patchset(Struct):
    metadata: PatchsetMetadata
    patches: list[Patch]


def decode(text: bytes | Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise InputError(f"not in the HistFactory format: {error}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        position = re.search(r"\(byte (\d+)\)", str(error))
        line = f" on line {bytes(text)[: int(position[1])].count(10) + 1}" if position else ""
        problem = re.sub(r" \(byte \d+\)", "", str(error))
        raise InputError(
            f"{problem}{line}. It must be plain UTF-8 JSON: no comments, NaN or trailing commas."
        ) from None


def read_json(path: Path, sources: Sources, kind: type[T]) -> T:
    content = sources.read(path).removeprefix(BOM_UTF8)
    with located(sources.label(path)):
        return decode(content, kind)


def read_workspace(path: Path, sources: Sources) -> Workspace:
    stored = read_json(path, sources, _StoredWorkspace)
    channels = [ChannelText(channel.name, list(map(bytes, channel.samples))) for channel in stored.channels]
    return Workspace(channels, stored.measurements, stored.observations, stored.version)


def digest(path: Path, sources: Sources) -> str:
    """Return the digest by which a patchset names its workspace, as `pyhf digest` does."""
    content = read_json(path, sources, object)
    return sha256(json.dumps(content, sort_keys=True, ensure_ascii=False).encode()).hexdigest()


_WHOLE_SAMPLE = re.compile(r"/channels/\d+/samples/(?:\d+|-)")
_OUTSIDE_SAMPLES = re.compile(r"/channels/(?:\d+|-)(?:/name)?|/(?:measurements|observations)(?:/.*)?")


def _leaves_samples_closed(operation: Operation) -> bool:
    paths = [operation.path] if operation.source is UNSET else [operation.path, operation.source]
    if operation.op in ("add", "remove", "replace") and _WHOLE_SAMPLE.fullmatch(operation.path):
        return True
    return operation.op not in ("copy", "test") and all(map(_OUTSIDE_SAMPLES.fullmatch, paths))


def apply_patch(workspace: Workspace, operations: Sequence[Operation]) -> Workspace:
    """Return a patched copy (RFC 6902)."""
    closed = all(map(_leaves_samples_closed, operations))
    document: Any = {
        "channels": [
            {"name": name, "samples": list(samples) if closed else [decode(sample, object) for sample in samples]}
            for name, samples in workspace.channels
        ],
        "measurements": decode(workspace.measurements, object),
        "observations": decode(workspace.observations, object),
        "version": workspace.version,
    }
    for position, operation in enumerate(operations, 1):
        step: dict[str, Any] = {"op": operation.op, "path": operation.path}
        if operation.source is not UNSET:
            step["from"] = operation.source
        if operation.value:
            stays_text = closed and _WHOLE_SAMPLE.fullmatch(operation.path)
            step["value"] = bytes(operation.value) if stays_text else decode(operation.value, object)
        try:
            document = jsonpatch.apply_patch(document, [step], in_place=True)
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, LookupError):
            # The library's message would print the workspace, with its data.
            raise InputError(
                f"operation {position} ({operation.op} {operation.path}) does not fit the workspace. "
                "Was the patch made for another one?"
            ) from None
    return _from_document(document)


def _from_document(document: Any) -> Workspace:
    """Return a patched workspace, without passing again over the samples that are still text."""
    encode = msgspec.json.encode
    try:
        channels = [
            ChannelText(str(channel["name"]), [s if isinstance(s, bytes) else encode(s) for s in channel["samples"]])
            for channel in document["channels"]
        ]
        return Workspace(channels, Raw(encode(document["measurements"])), Raw(encode(document.get("observations", []))))
    except (TypeError, KeyError):
        raise InputError("the patch leaves no measurements, or a channel without a name or samples.") from None
