"""HistFactory JSON as typed records.

Samples are nearly all of a workspace's bytes. They stay undecoded text here, by which each is known again.
"""

import json
import re
from codecs import BOM_UTF8
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Raw, Struct

from limitscan.errors import InputError, located
from limitscan.inputs.files.sources import Sources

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


def decode(text: bytes | Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise InputError(f"not in the HistFactory format: {error}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        if bytes(text).lstrip().startswith(b"<"):
            raise InputError(
                "this is XML, which limitscan does not read. Convert it with `pyhf xml2json`, or run `hist2workspace` "
                "and give its ROOT file as `workspace`."
            ) from None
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
