"""One HistFactory sample with its modifiers."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from limitscan.errors import InputError
from limitscan.inputs.channels.histfactory.workspace import decode
from limitscan.model.spec import MU, Array, Factors, Morphs, Sample


class _Modifier(
    Struct, tag_field="type", tag=lambda name: name.lower().lstrip("_"), forbid_unknown_fields=True, gc=False
):
    name: str


class _Templates(Struct, forbid_unknown_fields=True, gc=False):
    hi_data: list[float]
    lo_data: list[float]


class _Factors(Struct, forbid_unknown_fields=True, gc=False):
    hi: float
    lo: float


class _Histosys(_Modifier):
    data: _Templates


class _Normsys(_Modifier):
    data: _Factors


class _Normfactor(_Modifier):
    data: None = None


class _Lumi(_Modifier):
    data: None = None


class _Shapefactor(_Modifier):
    data: None = None


class _Staterror(_Modifier):
    data: list[float]


class _Shapesys(_Modifier):
    data: list[float]


class _Sample(Struct, forbid_unknown_fields=True):
    name: str
    data: list[float]
    modifiers: list[_Histosys | _Normsys | _Normfactor | _Lumi | _Shapefactor | _Staterror | _Shapesys]


class ReadSample(NamedTuple):
    """A sample, and what its modifiers need from the rest of the model."""

    sample: Sample
    kinds: dict[str, str]  # of its global parameters: `alpha`, `normfactor` or `lumi`
    per_bin: dict[tuple[str, str], Array]  # the errors of each (type, name)


def _factors(modifiers: dict[str, _Factors]) -> Factors | None:
    acting = {name: data for name, data in modifiers.items() if data.hi != 1 or data.lo != 1}
    for name, data in acting.items():
        if data.hi <= 0 or data.lo <= 0:
            raise InputError(f"normsys {name} has hi {data.hi:g} and lo {data.lo:g}, but both must be above 0.")
    if not acting:
        return None
    return Factors(tuple(acting), np.array([d.hi for d in acting.values()]), np.array([d.lo for d in acting.values()]))


def _morphs(modifiers: dict[str, _Templates], nominal: list[float]) -> Morphs | None:
    acting = {name: data for name, data in modifiers.items() if data.hi_data != nominal or data.lo_data != nominal}
    for name, data in acting.items():
        if not len(data.hi_data) == len(data.lo_data) == len(nominal):
            raise InputError(f"histosys {name} does not have the sample's {len(nominal)} bins.")
    if not acting:
        return None
    up, down = [data.hi_data for data in acting.values()], [data.lo_data for data in acting.values()]
    return Morphs.between(tuple(acting), nominal, up=up, down=down)


def _convert(read: _Sample, poi: str) -> ReadSample:
    by_type: dict[type, dict[str, Any]] = {kind: {} for kind in _Modifier.__subclasses__()}
    for modifier in read.modifiers:
        if modifier.name in by_type[type(modifier)]:
            raise InputError(
                f"it has the {modifier.__struct_config__.tag} {modifier.name} twice, of which pyhf would use only "
                "the last. Merge the two, or remove or rename one."
            )
        by_type[type(modifier)][modifier.name] = modifier.data
    factors, morphs = _factors(by_type[_Normsys]), _morphs(by_type[_Histosys], read.data)
    kinds = dict.fromkeys((*(factors.names if factors else ()), *(morphs.names if morphs else ())), "alpha")
    scales = dict.fromkeys(by_type[_Normfactor], "normfactor") | dict.fromkeys(by_type[_Lumi], "lumi")
    for name in kinds.keys() & scales:
        raise InputError(f"{name} is both a {scales[name]} and a normsys or histosys. Rename one.")
    per_bin = {("shapefactor", name): np.ones(len(read.data)) for name in by_type[_Shapefactor]}
    for kind, modifiers in (("staterror", by_type[_Staterror]), ("shapesys", by_type[_Shapesys])):
        for name, errors in modifiers.items():
            if len(errors) != len(read.data):
                raise InputError(f"{kind} {name} has {len(errors)} bins, but the sample has {len(read.data)}.")
            per_bin[kind, name] = np.array(errors)
    names = tuple(MU if name == poi else name for name in scales)
    scales.pop(poi, None)
    return ReadSample(Sample(read.name, np.array(read.data), names, factors, morphs=morphs), kinds | scales, per_bin)


def read_sample(text: bytes, poi: str) -> ReadSample:
    """Return the sample in this JSON text, without the modifiers that change nothing."""
    try:
        read = decode(text, _Sample)
        if not read.data:
            raise InputError("it has no bins.")
        return _convert(read, poi)
    except InputError as error:
        content = decode(text, object)
        raise InputError(f"sample {content.get('name') if isinstance(content, dict) else '?'}: {error}") from None
