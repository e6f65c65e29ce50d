"""What the definition of a class is, and what it is given."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Node, Variable
from limitscan.inputs.roofit.pdfs.places import Places
from limitscan.model.expressions import Node as Expr
from limitscan.model.expressions import constant, from_formula
from limitscan.model.formula import parse

if TYPE_CHECKING:
    from limitscan.inputs.roofit.pdfs.translator import Translator


@dataclass(frozen=True)
class Call:
    """An object at some places. The pdfs among its inputs are normalised over the observables `over`."""

    node: Node
    translator: Translator
    places: Places
    over: frozenset[str]

    def of(self, node: Node) -> Expr:
        return self.translator.of(node, self.places, self.over)

    def one(self, member: str, default: float | None = None) -> Expr:
        """Return the value of an input. One with a `default` may be left out."""
        if default is not None and self.node.link(member, None) is None:
            return constant(default)
        return self.of(self.node.link(member))

    def several(self, members: str) -> list[Expr]:
        return [self.one(member) for member in members.split()]

    def each(self, member: str) -> list[Expr]:
        """Return the values of a list of inputs."""
        return [self.of(node) for node in self.node.links(member, ())]

    def variable(self, member: str) -> Variable:
        """Return an input that must be a variable, with the range that the data give it."""
        node = self.node.link(member)
        if not isinstance(node, Variable):
            raise InputError(f"its range is that of {node}, which is no variable. Build it on a RooRealVar.")
        return self.translator.observables.get(node.name, node)

    def range(self, member: str, name: str = "") -> tuple[float, float]:
        """Return the ends of a variable. As in RooFit, a range of an unknown `name` is the whole."""
        variable, own = self.variable(member), self.node.link(member)
        assert isinstance(own, Variable)
        ends = own.ranges[name] if name and name in own.ranges else variable.binning
        return ends.low, ends.high

    def label(self, member: str) -> str:
        """Return a name that is kept as text or as a `TNamed`. It may be empty."""
        held = self.node.members.get(member)
        return held.name if isinstance(held, Node) else held if isinstance(held, str) else ""

    def ends(self, member: str) -> tuple[Expr, Expr] | None:
        """Return the limits of the integral, if it is over this input and no other input depends on it."""
        x = self.node.link(member)
        users = [node for node in self.node.inputs if self.translator.dependence(node) & self.over]
        if not isinstance(x, Variable) or self.over != {x.name} or len(users) > 1:
            return None
        low, high = self.range(member)
        return constant(low), constant(high)


class Definition(NamedTuple):
    """A class. `value` is RooFit's `evaluate`, which need not be normalised.

    `integral` is a closed form for the integral of `value` over `Call.over`, or gives None to leave that to quadrature.
    `events` gives the number of events that an extended pdf expects.
    """

    value: Callable[[Call], Expr]
    integral: Callable[[Call], Expr | None] | None = None
    events: Callable[[Call], Expr | None] | None = None
    is_pdf: bool = True


def function(value: Callable[[Call], Expr]) -> Definition:
    return Definition(value, is_pdf=False)


def of_members(members: str, value: Callable[..., Expr], area: Callable[..., Expr] | None = None) -> Definition:
    """Return a pdf whose `value` takes these members. `area` takes the two ends in place of the first."""
    x, _, others = members.partition(" ")

    def integral(call: Call) -> Expr | None:
        ends = call.ends(x)
        return area(*ends, *call.several(others)) if area and ends else None

    return Definition(lambda call: value(*call.several(members)), integral)


def written(members: str, text: str) -> Definition:
    """Return a pdf that is a formula in these members."""
    formula = cache(lambda: parse(text))
    return of_members(members, lambda *values: from_formula(formula(), dict(zip(members.split(), values, strict=True))))
