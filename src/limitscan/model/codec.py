"""Models and arrays as bytes, without pickle, and the digest that identifies a model's content."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import asdict, replace

from limitscan.model.spec import Array, Model, Sample

T = TypeVar("T")


def _encode_array(array: Array) -> tuple[tuple[int, ...], bytes]:
    # Adding 0 turns -0 into 0. Which of the two `np.maximum` returns depends on the processor.
    return array.shape, np.asarray(array + 0.0, dtype="<f8").tobytes()


def _decode_array(_: type, encoded: Any) -> Array:
    shape, content = encoded
    return np.frombuffer(content, dtype="<f8").reshape(shape)


encode = msgpack.Encoder(enc_hook=_encode_array).encode


def decode(content: bytes, kind: type[T]) -> T:
    """Return what `encode` was given. Arrays come back read-only."""
    return msgpack.decode(content, type=kind, dec_hook=_decode_array)


def _fields(record: Struct, *optional: str) -> dict[str, Any]:
    """Leave out a field that is empty, so that stored results keep their keys when records gain fields."""
    return {name: value for name, value in asdict(record).items() if name not in optional or value}


def _sample_digest(sample: Sample) -> bytes:
    memo = vars(sample)
    if "digest" not in memo:
        memo["digest"] = sha256(encode(_fields(sample, "shape"))).digest()
    return memo["digest"]


def _without_samples(model: Model) -> Model:
    return replace(model, channels=tuple(replace(channel, samples=()) for channel in model.channels))


def digest(model: Model) -> str:
    """Return a digest of all that a result can depend on, the data included."""
    samples = [[_sample_digest(sample) for sample in channel.samples] for channel in model.channels]
    channels = [_fields(channel, "hidden", "is_constraint") | {"samples": ()} for channel in model.channels]
    return sha256(encode((_fields(model, "penalties") | {"channels": channels}, samples))).hexdigest()


class _Bundle(Struct):
    samples: list[Sample]
    models: list[Model]
    members: list[list[list[int]]]  # by model and channel: positions in `samples`


def pack(models: Sequence[Model]) -> bytes:
    """Return the models as bytes, with each distinct sample held once."""
    distinct = {_sample_digest(s): s for model in models for channel in model.channels for s in channel.samples}
    position = {key: index for index, key in enumerate(distinct)}
    members = [
        [[position[_sample_digest(sample)] for sample in channel.samples] for channel in model.channels]
        for model in models
    ]
    return encode(_Bundle(list(distinct.values()), [_without_samples(model) for model in models], members))


def unpack(content: bytes) -> list[Model]:
    """Return the models that `pack` was given."""
    bundle = decode(content, _Bundle)
    return [
        replace(
            model,
            channels=tuple(
                replace(channel, samples=tuple(bundle.samples[index] for index in indices))
                for channel, indices in zip(model.channels, members, strict=True)
            ),
        )
        for model, members in zip(bundle.models, bundle.members, strict=True)
    ]
