"""The parameters, formulas and groups that one or several cards declare. A name means the same in all of them."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from math import inf, isfinite

from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.inputs.channels.datacard.card import Card, Declaration, Line, Systematic
from limitscan.model.formula import as_formula, evaluate, names_in, substitute
from limitscan.model.spec import MU, Formula, Gaussian, Parameter, Poisson, Uniform
from limitscan.words import suggestion

# What Combine calls the signal strength and the mass.
STRENGTH, MASS = "r", "MH"


class CardParameters:
    """All that the cards declare. As in Combine, a constraint outranks a `rateParam`, and of those the first counts."""

    def __init__(self, cards: Sequence[Card]) -> None:
        self.parameters: dict[str, Parameter] = {}
        self.formulas: dict[str, Formula] = {}
        self._lines: dict[str, Line] = {}
        self._control_counts: set[str] = set()
        systematics = [systematic for card in cards for systematic in card.systematics]
        declarations = [declaration for card in cards for declaration in card.declarations]
        # The last line for a name sets its bounds: trG's keep yields positive, and shape's hold only if it is alone.
        for systematic in sorted(systematics, key=lambda s: (s.kind == "trG", s.kind != "shape")):
            if systematic.effects:
                self._constrain(systematic, _parameter_of(systematic))
        for declaration in sorted(declarations, key=lambda d: (d.kind != "param", d.kind != "extArg")):
            self._declare(declaration)
        for name in {name for card in cards for name in card.frozen} & self.parameters.keys():
            self.parameters[name] = replace(self.parameters[name], fixed=True)
        self._order = self._formulas_in_order()
        declared = {systematic.name for systematic in systematics} | {entry.name for entry in declarations}
        self.groups = _groups(cards, declared)

    def at(self, mass: float | None) -> dict[str, Parameter]:
        """Return the parameters, with the mass among them if a formula uses it."""
        if MASS not in self._order or MASS in self.parameters or MASS in self.formulas:
            return self.parameters
        if mass is None:
            user = next(name for name, formula in self.formulas.items() if MASS in names_in(formula))
            raise self._lines[user].error(f"{user} uses {MASS}, so the config's `points` need a numeric axis `mass`.")
        return self.parameters | {MASS: Parameter(mass, fixed=True)}

    def starting_values(self, mass: float | None, others: Mapping[str, Formula]) -> dict[str, float]:
        """Return the parameters, formulas and `others` as Combine starts them: a control count N at N + 1."""
        values = {name: p.init + (name in self._control_counts) for name, p in self.at(mass).items()} | {MU: 1.0}
        for name in filter(self.formulas.__contains__, self._order):
            values[name] = evaluate(self.formulas[name], values)
            if not isfinite(values[name]):
                raise self._lines[name].error(f"{name} is not a finite number where its arguments start. Move them.")
        return values | {name: evaluate(formula, values) for name, formula in others.items()}

    def _constrain(self, entry: Systematic | Declaration, parameter: Parameter) -> None:
        name, line = entry.name, entry.line
        if name == STRENGTH:
            raise line.error(f"{STRENGTH} is the signal strength. Give this uncertainty another name.")
        earlier = self.parameters.get(name, parameter)
        if earlier.constraint != parameter.constraint or (earlier.constraint == Uniform() and earlier != parameter):
            raise line.error(f"{name} has another constraint in {self._lines[name]}. Make them alike, or rename one.")
        if entry.kind == "trG":
            parameter = replace(parameter, low=max(earlier.low, parameter.low), high=min(earlier.high, parameter.high))
        if entry.kind == "gmN":
            self._control_counts.add(name)
        self.parameters[name] = parameter
        self._lines.setdefault(name, line)

    def _declare(self, declaration: Declaration) -> None:
        name, value = declaration.name, declaration.value
        if declaration.kind == "param" and isinstance(value, Parameter):
            self._constrain(declaration, value)
        elif isinstance(value, Formula):
            value = as_formula(substitute(value, {STRENGTH: MU}))
            if name == STRENGTH or name in self.parameters or self.formulas.setdefault(name, value) != value:
                raise self._clash(declaration)
        elif name in self.formulas:
            raise self._clash(declaration)
        elif value is not None and name != STRENGTH:
            self.parameters.setdefault(name, value)
        if name in self.parameters or name in self.formulas:
            self._lines.setdefault(name, declaration.line)

    def _clash(self, declaration: Declaration) -> InputError:
        place = self._lines.get(declaration.name, "Combine")
        return declaration.line.error(f"{declaration.name} is something else in {place}. Rename one of them.")

    def _formulas_in_order(self) -> list[str]:
        """Return the formulas and their arguments, each after what it depends on."""
        arguments = {name: names_in(formula) for name, formula in self.formulas.items()}
        for name, needed in arguments.items():
            for missing in sorted(needed - self._lines.keys() - {MU, MASS}):
                raise self._lines[name].error(f"no card declares {missing}. {suggestion(missing, self._lines)}")
        try:
            return list(TopologicalSorter(arguments).static_order())
        except CycleError as error:
            cycle = error.args[1]
            raise self._lines[cycle[0]].error(f"a formula depends on itself: {' <- '.join(cycle)}.") from None


def _parameter_of(systematic: Systematic) -> Parameter:
    match systematic.kind:
        case "shape":
            return Parameter(0.0, -4.0, 4.0, Gaussian())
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
