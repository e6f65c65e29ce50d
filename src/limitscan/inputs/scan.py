"""A config with everything that it refers to: its points, and a model for each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from limitscan.config.base import validate
from limitscan.config.caps import MAX_CONFIG_BYTES
from limitscan.config.document import from_python, parse_yaml, to_plain
from limitscan.config.methods import MethodSettings, OptimumIntervalSettings, RegionSettings
from limitscan.config.scan import Config
from limitscan.errors import InputError, located
from limitscan.inputs.channels.factors import Factors
from limitscan.inputs.channels.reader import ChannelReader, Context, HiddenRange, Selection, open_channel
from limitscan.inputs.checks import check_model
from limitscan.inputs.combinations import read_combinations
from limitscan.inputs.files.sources import Sources, plain_stem
from limitscan.inputs.files.tables.reading import Tables
from limitscan.inputs.method_checks import (
    check_calculator,
    check_fit_plots,
    check_function_study,
    check_names,
    check_nofloat,
    check_prior,
    with_axes,
)
from limitscan.inputs.points.grid import Coordinate, Point
from limitscan.inputs.points.listing import make_grid
from limitscan.inputs.points.theory import coordinate_columns, read_derived, read_earlier, read_reference, read_theory
from limitscan.inputs.values import bind
from limitscan.model.spec import Model
from limitscan.model.transforms.combine import merge
from limitscan.model.transforms.freeze import check_patterns
from limitscan.model.transforms.parameters import MU_NAME, by_name, changed, look_up, prepared
from limitscan.model.transforms.project import project
from limitscan.words import suggestion

_MOST_NOTES = 5


class Scan:
    """What `load` returns. Models are built when they are asked for, and nothing is fitted.

    `axes` holds the names of the axes, and `points` a dict of coordinates for each point.
    """

    def __init__(
        self, document: Any, sources: Sources, path: Path | None = None, added: Sequence[Mapping[str, str]] = ()
    ) -> None:
        """`added` are the points that refinement has chosen, with their coordinates as they are to be spelt."""
        self._added = added
        self.path, self.sources, self._document = path, sources, document
        self._prefix = ""
        self.config = config = validate(Config, document)
        self.name = config.name or (plain_stem(path) if path else "scan")
        self.methods = config.read_methods()
        self._needs_backgrounds = any(name != "optimum_interval" for name, _ in self.methods.values())
        self.tables = Tables(sources, document)
        whole = Selection("blind", [given for given in config.blind if isinstance(given, str)])
        ranges = [HiddenRange(given) for given in config.blind if not isinstance(given, str)]
        self._context = context = Context(sources, self.tables, whole, ranges)
        self._readers = {name: open_channel(name, given, context) for name, given in config.channels.items()}
        self.combinations, self.best_expected = read_combinations(config.combinations, self._readers)
        self._grid = context.grid = make_grid(config.points, self._readers, context.tables, added, config.drop_points)
        self.axes, self.points, self.added = tuple(self._grid.axes), self._grid.points, self._grid.added
        context.coordinates = read_derived(config.derived, self._grid)
        self.columns = coordinate_columns(context)
        self._prepare_channels()
        self._read_presentation()
        self._check_points_are_covered()
        self._choose_points()
        self._name_axes()
        self._check_patterns_match()
        self._check_methods()
        self._prefix = f"{path.name}: " if path else ""

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled scan is its config. Its files are read again, and refused if they have changed."""
        return Scan, (self._document, self.sources.unread(), self.path, self._added)

    @property
    def is_blind(self) -> bool:
        """Whether any data are withheld, by `blind` or because a channel is a projection."""
        return bool(self.config.blind or self._scales)

    @property
    def notes(self) -> list[str]:
        """What the readers have to say of input that is valid, but may be a slip."""
        notes = [note for reader in self._readers.values() for note in reader.notes]
        return notes[:_MOST_NOTES] + [f"and {len(notes) - _MOST_NOTES} more such notes"] * (len(notes) > _MOST_NOTES)

    def describe(self, point: Point) -> str:
        return self._grid.describe(point)

    def has(self, combination: str, point: Point) -> bool:
        """Return False where a combination lacks a point and may do so. Elsewhere, `model_at` says what is missing."""
        if combination in self.best_expected:
            return any(self.has(member, point) for member in self.best_expected[combination])
        rule = self._presence.get(combination)
        return rule is None or rule(self._readers[name].has(point) for name in self.combinations[combination])

    def model(self, /, combination: str | None = None, **coordinates: Coordinate) -> Model:
        """Return the likelihood at a point, as in `scan.model(mass=750)`. An axis with one value may be left out."""
        for name in coordinates:
            if name not in self.axes:
                raise InputError(f"{self._prefix}{name} is not an axis. {suggestion(name, self.axes)}")
        point = {}
        for name, axis in self._grid.axes.items():
            only = next(iter(axis.spellings)) if len(axis.spellings) == 1 else None
            given = coordinates.get(name, only)
            if given is None or (found := axis.find(given)) is None:
                problem = f"give a value of {name}" if given is None else f"the scan has no {name} {given}"
                raise InputError(f"{self._prefix}{problem}. {suggestion('', axis.spellings.values())}")
            point[name] = found
        return self.model_at(point, combination)

    def model_at(self, point: Point, combination: str | None = None) -> Model:
        """Return the likelihood at one of `points`."""
        try:
            model = merge(self.parts_at(point, combination))
            check_model(
                model,
                self._grid,
                point,
                has_factors=any(self._factors.values()),
                explains_events=self._needs_backgrounds,
            )
        except InputError as error:
            raise InputError(f"{self._prefix}{error}") from None
        return model

    def parts_at(self, point: Point, combination: str | None = None) -> dict[str, Model]:
        """Return the model of each channel of a combination, before they are merged."""
        if combination is None:
            combination = next(iter(self.combinations)) if len(self.combinations) == 1 else "all"
        if combination not in self.combinations:
            raise InputError(f"name one likelihood with combination=. {suggestion('', self.combinations)}")
        readers = [self._readers[name] for name in self.combinations[combination]]
        return {reader.name: self._part(reader.name, point, readers) for reader in readers}

    def models(self) -> Iterator[tuple[Point, str, Model]]:
        """Yield every point and combination with its model."""
        for point in self.points:
            for combination in self.combinations:
                if self.has(combination, point):
                    yield point, combination, self.model_at(point, combination)

    def public_config(self) -> dict[str, Any]:
        """Return the config as it was given, without blinded data."""
        document = to_plain(self._document)
        for name, reader in self._readers.items():
            if reader.is_blind() or reader.hidden():
                document["channels"][name].pop("observed", None)
        return document

    def public_digests(self) -> dict[str, str]:
        """Return the sha256 of each file read so far, or nothing if blind: few events are guessed from a digest."""
        files = {} if self.is_blind else self.sources.files
        return dict(sorted((self.sources.label(path), digest) for path, digest in files.items()))

    def _prepare_channels(self) -> None:
        self._scales = {}
        self._factors = {name: Factors.of(reader) for name, reader in self._readers.items()}
        valued = {name: given.value for name, given in self.config.parameters.items() if given.value is not None}
        self._values = {name: bind(value, f"parameters.{name}.value", self._context) for name, value in valued.items()}
        self._context.parameters_at = self._parameters_at
        for name, reader in self._readers.items():
            reader.prepare()
            if reader.lacks_backgrounds and self._needs_backgrounds:
                raise InputError(
                    f"{reader.where}: backgrounds is missing. Without any, write backgrounds: {{}}. If they are not "
                    "known, use the method optimum_interval, and no other."
                )
            if reader.settings.scale is not None:
                self._scales[name] = bind(reader.settings.scale, f"{reader.where}.scale", self._context)
        # An alternative needs all its channels to take part. Imports that all lack a point just do not cover it.
        alternatives = {member for members in self.best_expected.values() for member in members}
        self._presence = {
            name: all if name in alternatives else any
            for name, channels in self.combinations.items()
            if name in alternatives or all(self._readers[channel].is_import for channel in channels)
        }

    def _parameters_at(self, point: Point) -> dict[str, float | None]:
        return {
            name: self._values[name].one(point) if name in self._values else None for name in self.config.parameters
        }

    def _read_presentation(self) -> None:
        config, context = self.config, self._context
        self.reference = read_reference(config.quantity.reference, context) if config.quantity else None
        self.theories = {name: read_theory(t, f"theories.{name}", context) for name, t in config.theories.items()}
        self.earlier = {}
        for label, earlier in config.figures.earlier.items():
            with located(f"figures.earlier.{label}"):
                self.earlier[label] = read_earlier(earlier, context)
        config.figures.check(self.columns, self.axes, [*self.combinations, *self.best_expected], list(self.methods))

    def _part(self, name: str, point: Point, combination: Sequence[ChannelReader[Any]]) -> Model:
        model = self._readers[name].part(point, combination)
        if self._context.hidden:
            model = replace(model, channels=tuple(map(self._readers[name].with_hidden, model.channels)))
        if name in self._scales:
            factor = self._scales[name].one(point)
            if factor <= 0:
                raise self._scales[name].error(point, " must be above 0.")
            model = project(model, factor)
        for factors in self._factors[name]:
            model = factors.applied(model, point, self._context.coordinates, self.config.parameters)
        model = self._readers[name].completed(model)
        for key in [key for key in self.config.parameters if key in by_name(model)]:
            given, value = self.config.parameters[key], self._values[key].one(point) if key in self._values else None
            with located(f"parameters.{key}"):
                model = changed(model, key, value=value, low=given.low, high=given.to, fixed=given.fixed)
        return model

    def _models_of(self, combination: str) -> Iterator[Model]:
        return (self.model_at(point, combination) for point in self.points if self.has(combination, point))

    def _every_model(self) -> Iterator[Model]:
        return (model for _, _, model in self.models())

    def _first_models(self) -> Iterator[Model]:
        return (model for name in self.combinations for model in islice(self._models_of(name), 1))

    def _check_methods(self) -> None:
        """Each check builds only the models that it needs, which for most methods is none."""
        check_fit_plots(self.config.figures.fit_plots, self._every_model())
        for name in self.config.parameters:
            if not any(name in by_name(model) for model in self._every_model()):
                with located("parameters"):
                    look_up(next(self._every_model()), name)
        for label, (_, settings) in self.methods.items():
            check_patterns(settings, self._every_model(), f"methods.{label}.")
            with located(f"methods.{label}"):
                for model in self._may_not_suit(settings):
                    prepared(model, settings)
                check_calculator(settings, self._every_model())
                check_prior(settings)
                for name in self.combinations:
                    check_names(settings, self._models_of(name))
                check_nofloat(settings, self._first_models())
                check_function_study(settings, self._first_models())

    def _may_not_suit(self, settings: MethodSettings) -> Iterable[Model]:
        """Return the models that may lack a method's parameters of interest, or be of a kind that it refuses."""
        keys = {key for given in self.config.channels.values() for key in given}
        # A config without `methods` may be meant for the Python functions, which name their own parameters.
        is_meant = "methods" in self.config.model_fields_set
        if settings.interest != (MU_NAME,) or (is_meant and (self.config.parameters or any(self._factors.values()))):
            return self._every_model()
        is_special = "log_likelihood" in keys or (is_meant and "fractional_covariance" in keys)
        return self._first_models() if is_special or isinstance(settings, OptimumIntervalSettings) else ()

    def _choose_points(self) -> None:
        """Write out a method's `at: all` as no choice, and `at: middle` as a point that the most combinations have."""
        for label, method in self.methods.items():
            if isinstance(at := getattr(method.settings, "at", None), str):
                chosen = () if at == "all" else (dict(self._middle_point()),)
                self.methods[label] = method._replace(settings=method.settings.model_copy(update={"at": chosen}))

    def _name_axes(self) -> None:
        """Tell a confidence region which of its names are axes."""
        names: list[str] = []
        for label, method in self.methods.items():
            if isinstance(method.settings, RegionSettings):
                names += method.settings.over
                with located(f"methods.{label}"):
                    self.methods[label] = method._replace(settings=with_axes(method.settings, self._grid))
        self.config.figures.regions.check(names)

    def _middle_point(self) -> Point:
        added = set(self.added)  # which must not move it
        listed = [point for position, point in enumerate(self.points) if position not in added]
        counts = [sum(self.has(name, point) for name in self.combinations) for point in listed]
        most = max(counts)
        candidates = [point for point, count in zip(listed, counts, strict=True) if count == most]
        return candidates[len(candidates) // 2]

    def _check_points_are_covered(self) -> None:
        if len(self._presence) == len(self.combinations):
            for point in self.points:
                if not any(self.has(combination, point) for combination in self.combinations):
                    self.model_at(point, next(iter(self.combinations)))  # which says what is missing

    def _check_patterns_match(self) -> None:
        """Refuse a name or wildcard that matches nothing: with a slip in `blind`, the data would be shown.

        What they match lies inside the models, of which the first is nearly always enough.
        """
        selections = [self._context.blind, *self._context.hidden]
        selections += [selection for reader in self._readers.values() for selection in reader.selections]
        selections += [selection for own in self._factors.values() for factors in own for selection in factors.formulas]
        for reader in self._readers.values():
            reader.is_blind()
        readers = [[self._readers[name] for name in names] for names in self.combinations.values()]
        beside = {reader.name: together for together in reversed(readers) for reader in together}
        for point in self.points:
            if all(selection.is_settled for selection in selections):
                break
            for name, reader in self._readers.items():
                if reader.has(point):
                    self._part(name, point, beside.get(name, [reader]))
        for selection in selections:
            selection.check_all_matched()


def load(config: str | PathLike[str] | Mapping[str, Any]) -> Scan:
    """Return the scan that a YAML file or a dict describes. A dict's paths are relative to the working directory.

    The config is checked and its files are opened, but nothing is fitted. `Scan.model` gives each point's likelihood.

    >>> channel = {"observed": 3, "signal": {500: 6.2, 750: 3.1}, "backgrounds": {"top": 2.4}}
    >>> scan = limitscan.load({"points": {"mass": [500, 750]}, "channels": {"muons": channel}})
    >>> round(limitscan.cls_limit(scan.model(mass=750)).observed, 2)
    1.85
    """
    if isinstance(config, Mapping):
        return Scan(from_python(config), Sources(Path.cwd()))
    path = Path(config).absolute()
    sources = Sources(path.parent)
    text = sources.text(path, MAX_CONFIG_BYTES)
    with located(path.name):
        return Scan(parse_yaml(text), sources, path)
