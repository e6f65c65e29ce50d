"""JSON patches and patchsets. A signal patch seldom looks inside a sample, so it costs a few list copies."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import jsonpatch
import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType, field

from limitscan.errors import InputError
from limitscan.inputs.channels.histfactory.workspace import ChannelText, Workspace, decode

_WHOLE_SAMPLE = re.compile(r"/channels/\d+/samples/(?:\d+|-)")
_OUTSIDE_SAMPLES = re.compile(r"/channels/(?:\d+|-)(?:/name)?|/(?:measurements|observations)(?:/.*)?")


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
