"""Fix nuisance parameters at their nominal values."""

import fnmatch
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from limitscan.config.methods import DiagnosticsSettings, MethodSettings
from limitscan.errors import InputError
from limitscan.model.spec import Model, Parameter, PerBin
from limitscan.words import suggestion


def parameter_names(model: Model) -> list[str]:
    """Return the names of the nuisance parameters, each set of per-bin parameters counted once."""
    per_bin = (per_bin.name for channel in model.channels for per_bin in channel.per_bin)
    return [*(name for name in model.parameters if name != model.poi), *per_bin]


def selected_by(model: Model, pattern: str) -> set[str]:
    """Return the parameters that a name, a wildcard, a group's name or `all` stands for."""
    wildcards = ("*",) if pattern == "all" else (pattern, *model.groups.get(pattern, ()))
    names = parameter_names(model)
    return set(wildcards).intersection(names).union(*(fnmatch.filter(names, wildcard) for wildcard in wildcards))


def freeze(model: Model, patterns: Sequence[str], *, but: Sequence[str] = ()) -> Model:
    """Return the model with the parameters that the patterns select fixed."""
    if not patterns:
        return model
    frozen = set().union(*(selected_by(model, pattern) for pattern in patterns)).difference(but)

    def parameter(name: str, original: Parameter) -> Parameter:
        return replace(original, fixed=True) if name in frozen else original

    def per_bin(original: PerBin) -> PerBin:
        return replace(original, fixed=True) if original.name in frozen else original

    return replace(
        model,
        parameters={name: parameter(name, original) for name, original in model.parameters.items()},
        channels=tuple(replace(channel, per_bin=tuple(map(per_bin, channel.per_bin))) for channel in model.channels),
    )


def check_patterns(settings: MethodSettings, models: Iterable[Model], where: str = "") -> None:
    """Refuse a pattern of `freeze` or `groups` that matches nothing. Models are taken only until all have matched."""
    unmatched = [("freeze", pattern) for pattern in settings.freeze if pattern not in ("all", "mu")]
    for name, patterns in (settings.groups or {}).items() if isinstance(settings, DiagnosticsSettings) else ():
        unmatched += [(f"groups.{name}", pattern) for pattern in patterns if pattern != "all"]
    known: dict[str, None] = {}
    for model in models if unmatched else ():
        if not (unmatched := [(key, pattern) for key, pattern in unmatched if not selected_by(model, pattern)]):
            return
        known |= dict.fromkeys((*parameter_names(model), *model.groups))
    for key, pattern in unmatched:
        raise InputError(f"{where}{key}: {pattern} matches no parameter. {suggestion(pattern, known)}")
