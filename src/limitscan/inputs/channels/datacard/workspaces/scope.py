"""What the names in a card's workspaces mean. One name is one parameter, and the card's own lines outrank them."""

from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from limitscan.errors import InputError, located
from limitscan.inputs.channels.datacard.card import Declaration
from limitscan.inputs.channels.datacard.parameters import MASS, STRENGTH, CardParameters
from limitscan.inputs.roofit.classes.sums import choices
from limitscan.inputs.roofit.graph import Category, Node, Variable, walk
from limitscan.inputs.roofit.pdfs.translator import Translator
from limitscan.inputs.roofit.pdfs.variables import parameter_of, tried
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.formula import names_in
from limitscan.model.spec import MU, Formula, Parameter
from limitscan.words import suggestion


class Names(NamedTuple):
    """What a scope needs besides the workspaces.

    `renamed` are the card's new names. The config changes the `settable` parameters, some to a value. Any other
    constant becomes a number.
    """

    card: CardParameters
    mass: float | None
    renamed: Mapping[str, str]
    settable: Mapping[str, float | None]


class Scope:
    """The parameters and formulas of a card and its workspaces.

    Of several variables with one name the first counts, in Combine's order: those of the `norms`, those that `extArg`
    and `rateParam` lines `load`, and those of the `pdfs`.
    """

    def __init__(
        self, names: Names, norms: Sequence[Node], pdfs: Sequence[Node], load: Callable[[Declaration], Node]
    ) -> None:
        self._names, self._card = names, names.card
        self.parameters = {name: self._as_set(name, given) for name, given in self._card.at(names.mass).items()}
        self.formulas: dict[str, Formula] = {}
        self._uses_mass = False
        self.seen: set[str] = set()  # the names before any is renamed
        self._nodes: dict[str, Node] = {}
        self._meanings: dict[str, Expr] = {}
        self._open: set[str] = set()
        self._signatures: dict[Hashable, Hashable] = {}
        self._variables: dict[Node, set[str]] = {}
        self._tops = norms, pdfs
        self._loaded: dict[str, Node] = {}
        self._note(walk(norms))
        in_pdfs = list(walk(pdfs))
        self._load_stored(load, {self._new(node.name) for node in in_pdfs})
        self._note(in_pdfs)
        self._discrete = {self._new(name): discrete for name, discrete in choices(pdfs).items()}
        # A line may be for a bin that is left out. Beside an index without a line, it is more likely a slip.
        if unnamed := sorted(self._discrete.keys() - self._card.discrete.keys()):
            for name in sorted(self._card.discrete.keys() - self._nodes.keys()):
                raise self._card.discrete[name].error(
                    f"no RooMultiPdf has the index {name}. {suggestion(name, unnamed)}"
                )
        for name, line in self._card.undeclared.items():
            if name not in self._nodes:
                raise line.error(f"neither a card nor a workspace declares {name}. Check its spelling.")
        offered = [name for name in (*self._card.stored, *self._card.undeclared) if name in self._card.named]
        for name in offered:
            with located(str(self._card.line_of(name))):
                self._offer(name)
        self.starts = {name: self.start(self.meaning(name)) for name in offered}

    def serves(
        self, names: Names, norms: Sequence[Node], pdfs: Sequence[Node], load: Callable[[Declaration], Node]
    ) -> bool:
        """Return whether a scope of these arguments would be the same."""
        uses_mass = self._uses_mass or self._card.uses_mass
        return (
            (names if uses_mass else names._replace(mass=self._names.mass)) == self._names
            and (norms, pdfs) == self._tops
            and all(load(self._card.stored[name]) is node for name, node in self._loaded.items())
        )

    def meanings(self, tops: Sequence[Node], observables: Container[str] = ()) -> dict[str, Expr]:
        """Return the meaning of each variable below these nodes, and of each function that the card defines."""
        return {
            node.name: self.meaning(name)
            for node in walk(tops)
            if node.kind != "RooConstVar" and node.name not in observables
            if self._is_defined(name := self._new(node.name)) or isinstance(node, Variable | Category)
            if isinstance(node, Variable | Category) or node is not self._nodes.get(name)
        }

    def signature(self, tops: Sequence[Node], observables: Sequence[Variable] = ()) -> Hashable:
        """Return all that the translation of these nodes depends on, so that other points can share it."""
        key = *tops, *observables
        if key not in self._signatures:
            program = ex.program(ex.stack([0.0, *self.meanings(tops, {x.name for x in observables}).values()]))
            self._signatures[key] = program, tuple(map(self.parameters.get, program.names))
        return self._signatures[key]

    def variables_of(self, top: Node) -> set[str]:
        if top not in self._variables:
            self._variables[top] = {node.name for node in walk([top]) if isinstance(node, Variable)}
        return self._variables[top]

    def meaning(self, name: str) -> Expr:
        if name not in self._meanings:
            if name in self._open:
                raise InputError(f"{name} depends on itself, through the card and a workspace. Rename one of them.")
            self._open.add(name)
            self._meanings[name] = self._defined(name)
            self._open.remove(name)
        return self._meanings[name]

    def start(self, scalar: Expr) -> float:
        return float(tried(scalar, self.parameters, start_only=True).item())

    def _new(self, name: str) -> str:
        return self._names.renamed.get(name, name)

    def _load_stored(self, load: Callable[[Declaration], Node], in_pdfs: set[str]) -> None:
        """Load what the card's lines take from files, as far as it is used and no norm has brought it already."""
        wanted = in_pdfs | self._card.named
        while names := [name for name in self._card.stored if name in wanted and name not in self._nodes]:
            self._loaded |= {name: load(self._card.stored[name]) for name in names}
            self._nodes |= self._loaded
            below = list(walk(self._loaded.values()))
            wanted |= {self._new(node.name) for node in below}
            self._note(node for node in below if self._new(node.name) not in self._card.stored)

    def _as_set(self, name: str, parameter: Parameter) -> Parameter:
        """Return a parameter at the config's value, which is where the quadrature must look for its peak."""
        value = self._names.settable.get(name)
        return parameter if value is None else replace(parameter, init=value)

    def _note(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self.seen.add(node.name)
            self._nodes.setdefault(self._new(node.name), node)

    def _is_defined(self, name: str) -> bool:
        return name in self._card.parameters or name in self._card.formulas or name in self._card.stored

    def _offer(self, name: str) -> None:
        """Make a workspace's object one that the card's formulas and columns can name."""
        meaning = self.meaning(name)
        if meaning.step != name:
            self.formulas[name] = ex.formula(meaning)

    def _defined(self, name: str) -> Expr:
        if name in (STRENGTH, MU):
            return ex.named(MU)
        if name in self._card.formulas:
            formula = self._card.formulas[name]
            return ex.from_formula(formula, {argument: self.meaning(argument) for argument in names_in(formula)})
        if name == MASS:
            return self._mass()
        if name in self.parameters:
            return ex.named(name)
        node = self._nodes[name]
        if isinstance(node, Category):
            return self._index(name, node)
        if not isinstance(node, Variable):
            return Translator((), self.meanings([node]), self.parameters).scalar(node)
        parameter = parameter_of(node)
        if parameter.fixed and name not in self._names.settable and name not in self._card.stored:
            return ex.constant(node.value)
        self.parameters[name] = self._as_set(
            name, replace(parameter, fixed=parameter.fixed or name in self._card.frozen)
        )
        return ex.named(name)

    def _mass(self) -> Expr:
        self._uses_mass = True
        if MASS not in self.parameters:
            raise InputError(
                f"a workspace uses {MASS}. Add `points: {{mass: [125]}}`, with your masses, to the config."
            )
        parameter = self.parameters[MASS]
        return ex.constant(parameter.init) if parameter.fixed and MASS not in self._names.settable else ex.named(MASS)

    def _index(self, name: str, category: Category) -> Expr:
        """As in Combine, an index is profiled only if a `discrete` line names it."""
        is_profiled = name in self._card.discrete and not category.is_constant
        if name not in self._discrete or not (is_profiled or name in self._names.settable):
            return ex.constant(category.index)
        is_fixed = not is_profiled or name in self._card.frozen
        self.parameters[name] = Parameter(float(category.index), constraint=self._discrete[name], fixed=is_fixed)
        return ex.named(name)
