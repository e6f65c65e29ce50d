"""The parameters, formulas and groups that one or several cards declare. A name means the same in all of them."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from math import inf, isfinite

from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.inputs.channels.datacard.card import Card, Declaration, Line, Stored, Systematic
from limitscan.model.formula import as_formula, evaluate, names_in, substitute
from limitscan.model.spec import MU, Formula, Gaussian, Parameter, Poisson, Uniform
from limitscan.words import suggestion

# What Combine calls the signal strength and the mass.
STRENGTH, MASS = "r", "MH"


class CardParameters:
    """All that the cards declare. As in Combine, a constraint outranks an `extArg`, and that a `rateParam`."""

    def __init__(self, cards: Sequence[Card]) -> None:
        self.parameters: dict[str, Parameter] = {}
        self.formulas: dict[str, Formula] = {}
        self.stored: dict[str, Declaration] = {}  # what lines take from workspaces
        self.undeclared: dict[str, Line] = {}  # the arguments of formulas that are left to workspaces
        self.frozen = {name for card in cards for name in card.frozen}
        self._lines: dict[str, Line] = {}
        self._control_counts: set[str] = set()
        self._truncated: set[str] = set()
        systematics = [systematic for card in cards for systematic in card.systematics]
        declarations = [declaration for card in cards for declaration in card.declarations]
        named = {declaration.name for declaration in declarations if declaration.value is not None}
        self.discrete = {entry.name: entry.line for entry in declarations if entry.kind == "discrete"}
        has_workspaces = any(card.has_workspaces for card in cards)
        for name, line in () if has_workspaces else self.discrete.items():
            raise line.error(f"{name} is the index of a RooMultiPdf, but no shape is in a RooFit workspace. Remove it.")
        for card in cards:
            self._constrain_columns(card, named)
        unit_gaussians = {name: self._lines[name] for name, p in self.parameters.items() if p.constraint == Gaussian()}
        for declaration in declarations:
            if declaration.kind == "param":
                self._declare_param(declaration, unit_gaussians.get(declaration.name) if len(cards) == 1 else None)
        # Of several lines for one name, the last `extArg` counts, but the first `rateParam`.
        ext_args = [declaration for declaration in reversed(declarations) if declaration.kind == "extArg"]
        for declaration in [*ext_args, *(declaration for card in cards for declaration in _rate_params(card))]:
            self._declare(declaration)
        for name in self.frozen & self.parameters.keys():
            self.parameters[name] = replace(self.parameters[name], fixed=True)
        self._order = self._formulas_in_order(has_workspaces)
        # What columns and formulas refer to.
        self.named = {entry.name for entry in declarations if entry.columns}.union(self._order)
        declared = {systematic.name for systematic in systematics} | {entry.name for entry in declarations}
        self.groups = _groups(cards, declared)

    def at(self, mass: float | None) -> dict[str, Parameter]:
        """Return the parameters. As with `combine -m`, the mass replaces the value that a card gives MH."""
        declared = self.parameters.get(MASS)
        if mass is not None and declared is not None and declared.constraint is not None:
            return self.parameters | {MASS: _starting_at(declared, mass)}
        if mass is not None and MASS not in self.formulas:
            return self.parameters | {MASS: Parameter(mass, fixed=True)}
        if MASS in self._order and MASS not in self._lines:
            user = next(name for name, formula in self.formulas.items() if MASS in names_in(formula))
            raise self._lines[user].error(f"{user} uses {MASS}, so the config's `points` need a numeric axis `mass`.")
        return self.parameters

    @property
    def uses_mass(self) -> bool:
        return MASS in self._order or MASS in self._lines

    def line_of(self, name: str) -> Line:
        return self._lines.get(name) or self.undeclared[name]

    def starting_values(
        self, mass: float | None, others: Mapping[str, Formula], of_workspaces: dict[str, float]
    ) -> dict[str, float]:
        """Return the parameters, formulas and `others` as Combine starts them: a control count N at N + 1."""
        values = {name: p.init + (name in self._control_counts) for name, p in self.at(mass).items()} | {MU: 1.0}
        values = of_workspaces | values
        for name in filter(self.formulas.__contains__, self._order):
            values[name] = evaluate(self.formulas[name], values)
            if not isfinite(values[name]):
                raise self._lines[name].error(f"{name} is not a finite number where its arguments start. Move them.")
        return values | {name: evaluate(formula, values) for name, formula in others.items()}

    def _constrain_columns(self, card: Card, declared_otherwise: set[str]) -> None:
        first_kinds: dict[str, str] = {}
        for systematic in card.systematics:
            name = systematic.name
            # Combine drops a line that changes nothing, which leaves the name to a `rateParam` or the like.
            if systematic.effects and (name not in declared_otherwise or _acts(systematic, card)):
                parameter = _parameter_of(systematic)
                is_narrow = first_kinds.setdefault(name, systematic.kind) == "shape"
                if is_narrow and parameter.constraint == Gaussian() and systematic.kind != "trG":
                    parameter = replace(parameter, low=-4.0, high=4.0)
                self._constrain(systematic, parameter)

    def _declare_param(self, declaration: Declaration, systematic: Line | None) -> None:
        """A `param` above a `lnN` or `shape` of its name replaces their constraint, but they still start it at 0.

        Below them, where combineCards.py also puts it, Combine would pass over its mean and width.
        """
        name, parameter = declaration.name, declaration.value
        assert isinstance(parameter, Parameter)
        if systematic and declaration.line.position < systematic.position:
            if self._lines[name] == systematic:
                del self.parameters[name], self._lines[name]
            parameter = _starting_at(parameter, 0.0)
        self._constrain(declaration, parameter)

    def _constrain(self, entry: Systematic | Declaration, parameter: Parameter) -> None:
        name, line = entry.name, entry.line
        if name == STRENGTH:
            raise line.error(f"{STRENGTH} is the signal strength. Give this uncertainty another name.")
        earlier = self.parameters.get(name, parameter)
        if earlier.constraint != parameter.constraint or (earlier.constraint == Uniform() and earlier != parameter):
            raise line.error(f"{name} has another constraint in {self._lines[name]}. Make them alike, or rename one.")
        if entry.kind == "trG":
            self._truncated.add(name)
        if entry.kind != "param":
            # A trG's bounds keep yields positive. Otherwise the wider ones count, as after combineCards.py.
            lower, higher = (max, min) if name in self._truncated else (min, max)
            parameter = replace(
                parameter, low=lower(earlier.low, parameter.low), high=higher(earlier.high, parameter.high)
            )
        if entry.kind == "gmN":
            self._control_counts.add(name)
        self.parameters[name] = parameter
        self._lines.setdefault(name, line)

    def _declare(self, declaration: Declaration) -> None:
        name, value = declaration.name, declaration.value
        if isinstance(value, Formula):
            value = as_formula(substitute(value, {STRENGTH: MU}))
            is_taken = name == STRENGTH or name in self.parameters or name in self.stored
            if is_taken or self.formulas.setdefault(name, value) != value:
                raise self._clash(declaration)
        elif name in self.formulas:
            raise self._clash(declaration)
        elif value is not None and name != STRENGTH and name not in self.parameters and name not in self.stored:
            if isinstance(value, Stored):
                self.stored[name] = declaration
            else:
                self.parameters[name] = value
        if name in self.parameters or name in self.formulas or name in self.stored:
            self._lines.setdefault(name, declaration.line)

    def _clash(self, declaration: Declaration) -> InputError:
        place = self._lines.get(declaration.name, "Combine")
        return declaration.line.error(f"{declaration.name} is something else in {place}. Rename one of them.")

    def _formulas_in_order(self, has_workspaces: bool) -> list[str]:
        """Return the formulas and their arguments, each after what it depends on."""
        arguments = {name: names_in(formula) for name, formula in self.formulas.items()}
        for name, needed in arguments.items():
            for missing in sorted(n for n in needed - {MU, MASS} if n not in self._lines):
                if not has_workspaces:
                    raise self._lines[name].error(f"no card declares {missing}. {suggestion(missing, self._lines)}")
                self.undeclared.setdefault(missing, self._lines[name])
        try:
            return list(TopologicalSorter(arguments).static_order())
        except CycleError as error:
            cycle = error.args[1]
            raise self._lines[cycle[0]].error(f"a formula depends on itself: {' <- '.join(cycle)}.") from None


def _starting_at(parameter: Parameter, value: float) -> Parameter:
    return replace(parameter, init=min(max(value, parameter.low), parameter.high))


def _acts(systematic: Systematic, card: Card) -> bool:
    return any(
        (card.columns[index].rate != 0 or systematic.kind == "gmN") and (systematic.kind, effect) != ("lnN", 1)
        for index, effect in systematic.effects.items()
    )


def _rate_params(card: Card) -> list[Declaration]:
    """Return the `rateParam` lines as Combine meets them: column by column, in the order in which lines name those."""
    lines = [declaration for declaration in card.declarations if declaration.kind == "rateParam"]
    ranks = {index: rank for rank, index in enumerate(dict.fromkeys(i for line in lines for i in line.columns))}
    return sorted(lines, key=lambda line: min(map(ranks.__getitem__, line.columns), default=len(ranks)))


def _parameter_of(systematic: Systematic) -> Parameter:
    match systematic.kind:
        case "lnU" | "shapeU":
            return Parameter(0.0, -1.0, 1.0, Uniform())
        case "unif":
            low, high = systematic.arguments
            if low >= high:
                raise systematic.line.error("write `NAME unif LOW HIGH`, with LOW below HIGH, before the entries.")
            return Parameter((low + high) / 2, low, high, Uniform())
        case "trG":
            zeros = [-1 / size for size in _sizes(systematic) if size]
            low, high = max([-7.0, *(x for x in zeros if x < 0)]), min([7.0, *(x for x in zeros if x > 0)])
            return Parameter(0.0, low, high, Gaussian())
        case "gmN":
            (count,) = systematic.arguments
            if count < 0:
                raise systematic.line.error("the number of control events is negative.")
            return Parameter(count, 0.0, inf, Poisson(count, 1.0))
        case "gmM":
            return _gamma_factor(systematic)
    return Parameter(0.0, -7.0, 7.0, Gaussian())


def _sizes(systematic: Systematic) -> set[float]:
    return {effect for effect in systematic.effects.values() if not isinstance(effect, tuple)}


def _gamma_factor(systematic: Systematic) -> Parameter:
    """Return a factor x with mean 1 and width s. Its density x^(k-1) exp(-kx), k = 1/s², is a Poisson likelihood."""
    sigma, *others = _sizes(systematic)
    if others or not 1e-9 <= sigma <= 1:
        raise systematic.line.error("the entries of a gmM line must be one relative uncertainty up to 1, such as 0.3.")
    shape = 1 / (sigma * sigma)
    return Parameter(1.0, max(0.01, 1 - 5 * sigma), 1 + 5 * sigma, Poisson(shape - 1, shape))


def _groups(cards: Sequence[Card], declared: set[str]) -> dict[str, tuple[str, ...]]:
    groups: dict[str, tuple[str, ...]] = {}
    for card in cards:
        for group, members in card.groups.items():
            for name, line in members.items():
                if name not in declared:
                    raise line.error(f"no card declares {name}, of group {group}. {suggestion(name, sorted(declared))}")
            groups[group] = tuple(sorted({*groups.get(group, ()), *members}))
    return groups
