"""A whole config."""

from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, NonNegativeInt, TypeAdapter, field_validator

from limitscan.config.base import Name, Names, ReadBy, Section, validate
from limitscan.config.cluster import Cluster
from limitscan.config.document import spelling
from limitscan.config.figures import Figures
from limitscan.config.methods import METHODS, MethodSettings
from limitscan.config.points import Points, Refine
from limitscan.config.uncertainties import Uncertainty
from limitscan.config.values import Value
from limitscan.errors import InputError
from limitscan.words import suggestion


class Quantity(Section):
    """What μ = 1 stands for. Limits become reference × μ^(1/power): lower ones if `power` is negative."""

    reference: Value | None = None
    unit: Name | None = None
    label: Name | None = None
    power: float = 1.0

    @field_validator("power")
    @classmethod
    def _not_zero(cls, power: float) -> float:
        if power == 0:
            raise ValueError("cannot be 0. It is 1 for a cross section, 2 for a coupling and -1 for a half-life")
        return power


class Theory(Section):
    """A prediction in the unit of `quantity`. Its uncertainty is a band, never a nuisance parameter."""

    values: Value
    uncertainty: Uncertainty | None = None


class ParameterSettings(Section):
    """What to change of a parameter of the model, or of `mu`. `value` is where it starts, or stays if it is `fixed`."""

    low: float | None = Field(None, alias="from")
    to: float | None = None
    value: Value | None = None
    fixed: bool | None = None


class Combination(Section):
    """One likelihood of several `channels`, or the `best_expected` of several channels or combinations."""

    channels: Names = ()
    best_expected: Names = ()


def _read_combination(given: Any) -> Combination:
    combination = Combination.model_validate(given if isinstance(given, dict) else {"channels": given})
    if bool(combination.channels) == bool(combination.best_expected):
        raise ValueError("give a list of channels, or {best_expected: [...]}")
    return combination


class BlindRange(Section):
    """A range of a channel's variable whose data are withheld. The sidebands are fitted."""

    channel: Name
    range: tuple[float, float]

    @field_validator("range")
    @classmethod
    def _rises(cls, ends: tuple[float, float]) -> tuple[float, float]:
        if ends[0] >= ends[1]:
            raise ValueError("give the low end first")
        return ends


def _read_blinded(given: Any) -> str | BlindRange:
    return BlindRange.model_validate(given) if isinstance(given, dict) else TypeAdapter(Name).validate_python(given)


Blinded = Annotated[str | BlindRange, ReadBy(_read_blinded, Name | BlindRange)]


def _read_blind(given: Any) -> Any:
    if isinstance(given, list | dict):
        return given if isinstance(given, list) else [given]
    answer = spelling(given).casefold()
    if given is None:
        raise ValueError("is empty. Write true, false, or a list of channels")
    return ["*"] if answer in ("true", "yes") else [] if answer in ("false", "no") else [given]


def _read_methods(given: Any) -> Any:
    if isinstance(given, str | list):
        return {spelling(name): None for name in (given if isinstance(given, list) else [given])}
    return given


class ChosenMethod(NamedTuple):
    name: str
    settings: MethodSettings


class Config(Section):
    """A scan. An entry of `channels` is checked by the reader of its kind, and one of `methods` by `read_methods`."""

    name: Name | None = None
    points: Points | None = None
    drop_points: tuple[Annotated[dict[str, Name], Field(min_length=1)], ...] = ()
    refine: Refine | None = None
    channels: Annotated[dict[str, dict[str, Any]], Field(min_length=1)]
    methods: Annotated[dict[str, dict[str, Any] | None], Field(min_length=1), BeforeValidator(_read_methods)] = {
        "cls": None,
        "fc": None,
    }
    blind: Annotated[tuple[Blinded, ...], BeforeValidator(_read_blind)] = ()
    seed: NonNegativeInt = 1
    combinations: dict[str, Annotated[Combination, ReadBy(_read_combination, Names | Combination)]] = {}
    parameters: dict[str, ParameterSettings] = {}
    quantity: Quantity | None = None
    theories: dict[str, Theory] = {}
    derived: dict[str, Name] = {}
    figures: Figures = Field(default_factory=Figures)
    cluster: Cluster = Field(default_factory=Cluster)

    def read_methods(self) -> dict[str, ChosenMethod]:
        """Return each label's method and settings, with the config's seed where it has none of its own."""
        return {label: self._method(label, dict(given or {})) for label, given in self.methods.items()}

    def _method(self, label: str, given: dict[str, Any]) -> ChosenMethod:
        name = spelling(given.pop("method", label))
        if name not in METHODS:
            raise InputError(
                f"methods.{label}: {name} is not a method. {suggestion(name, METHODS)} "
                "With a label of your own, add `method:`."
            )
        return ChosenMethod(name, validate(METHODS[name].settings, {"seed": self.seed} | given, f"methods.{label}"))
