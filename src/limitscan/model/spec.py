"""What a model is. Every reader produces these plain, immutable records, and nothing else describes a likelihood.

The expectation in one bin is a sum over its channel's samples,

    nu = sum_s F_s * (t_s * per-bin factors + per-bin shift) + pooled per-bin shift

where the normalisation F_s is the product of a sample's `scales`, `factors` and `log_factors`, and the template t_s
is its `yields` moved by its `morphs`, or times its `shape`. Parameters are known by name: one name is one parameter
throughout a model.
Points that share a background should share its `Sample` objects, which are then digested and stored once.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.intp]

# The signal strength, a parameter that needs no entry in `Model.parameters`, and its root, which needs no formula.
MU = "<mu>"
SQRT_MU = "<sqrt mu>"
VARIABLE = "<x>"  # a spectrum's variable, in the formula of a `Function`
SIGNAL = "<signal>"  # a formula for 1, among the scales of a signal that follows other parameters than mu
DETERMINANT = "<ln det> "  # starts the name of a penalty from a covariance that follows the prediction
SPURIOUS = "spurious signal"  # the name of a background sample that has the signal's shape


class Gaussian(Struct, frozen=True, tag=True):
    """A measurement `centre` of a parameter. `sigma_below` is the width below it, where that differs."""

    centre: float = 0.0
    sigma: float = 1.0
    sigma_below: float | None = None


class Poisson(Struct, frozen=True, tag=True):
    """A control measurement: `count` events, where `rate` times the parameter are expected."""

    count: float
    rate: float


class Uniform(Struct, frozen=True, tag=True):
    """Flat between the parameter's bounds. Unlike a free parameter, it is drawn in hybrid toys."""


class Discrete(Struct, frozen=True, tag=True):
    """The parameter is 0, 1, 2... and picks an argument of `choose` steps. Value k adds `penalties[k]` to -ln L.

    Its `init` is the choice before any fit, and its bounds mean nothing. `labels` name the choices in figures.
    """

    penalties: tuple[float, ...]
    labels: tuple[str, ...] = ()


class Parameter(Struct, frozen=True):
    """A parameter; without a constraint it is free. `step` is a free one's typical change, if not `init`."""

    init: float
    low: float = -inf
    high: float = inf
    constraint: Gaussian | Poisson | Uniform | Discrete | None = None
    fixed: bool = False
    step: float | None = None


# A comparison is 1 or 0. `only_if` is its first argument where the second is not 0, and otherwise 0.
# `faddeeva` is the real part of w(a + ib) for b >= 0: sqrt(2 pi) sigma times a Voigt profile, with
# a = x / (sqrt(2) sigma) and b = half width / (sqrt(2) sigma).
Operation: TypeAlias = Literal[
    "add", "sub", "mul", "div", "pow", "min", "max", "less", "at_most", "equal", "only_if", "faddeeva",
    "exp", "log", "sqrt", "abs", "floor", "sin", "cos", "tanh", "atan", "erf", "erfc", "lgamma",
]  # fmt: skip


VectorOperation: TypeAlias = Literal["constant", "dot", "linear", "stack", "convolve", "choose", "piecewise"]


class Step(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One operation of a program, which gives a vector of `size` numbers. A scalar has the size 1.

    `arguments` are places in the list of the program's inputs followed by its steps. An `Operation` acts element by
    element; `expressions` has a function that describes each of the others. `numbers` (little-endian doubles) are a
    `constant`, or the entries of a `linear` step's matrix, row by row. That step's `indices` (little-endian, 32 bits)
    say where each row starts and the last one ends, and then give each entry's column.
    """

    operation: Operation | VectorOperation
    arguments: tuple[int, ...] = ()
    size: int = 1
    numbers: bytes = b""
    indices: bytes = b""


class Program(Struct, frozen=True, cache_hash=True):
    """A vector as a function of the parameters or formulas `names`: the last step's result. `expressions` builds it."""

    names: tuple[str, ...]
    steps: tuple[Step, ...]


class Formula(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """An operation on one or two arguments, each a formula, a number, or the name of a parameter or formula.

    `run` takes any number of arguments, as the inputs of a program with these `steps` and a scalar result.
    """

    operation: Operation | Literal["run"]
    arguments: tuple[Formula | str | float, ...]
    steps: tuple[Step, ...] = ()


class Factors(Struct, frozen=True, eq=False):
    """Normalisation uncertainties: parameter `names[k]` multiplies a sample by `up[k]` at +1 and `down[k]` at -1."""

    names: tuple[str, ...]
    up: Array
    down: Array


class Morphs(Struct, frozen=True, eq=False):
    """Shape uncertainties: parameter x = `names[k]` moves a template by x * (slope[k] + h(steepness[k] * x) * bend[k]).

    h(x) = (3x^5 - 10x^3 + 15x) / 8 inside +-1, and sign(x) outside. `slope` and `bend` have the shape (names, bins).
    """

    names: tuple[str, ...]
    slope: Array
    bend: Array
    steepness: Array

    @classmethod
    def between(cls, names: Sequence[str], nominal: ArrayLike, *, up: ArrayLike, down: ArrayLike) -> Morphs:
        """Return the morphs that give `up[k]` at +1 and `down[k]` at -1 (pyhf's `code4p`)."""
        rise, fall = np.subtract(up, nominal, dtype=float), np.subtract(down, nominal, dtype=float)
        return cls(tuple(names), (rise - fall) / 2, (rise + fall) / 2, np.ones(len(names)))


class Peak(Struct, frozen=True, eq=False):
    """A shape of unit area whose `position` and `width` name parameters or formulas.

    A bin gets the shape's integral from `low` to `high`, or its density where the two are equal.
    `kernels/peaks.py` says what each shape's `constants` are.
    """

    shape: str
    position: str
    width: str
    constants: tuple[float, ...]
    low: Array
    high: Array


class Sample(Struct, frozen=True, eq=False, dict=True):
    """One process in one channel.

    `scales` name the parameters and formulas that multiply it; a signal has `MU` among them.
    `factors` interpolate as pyhf's `code4`. `log_factors` interpolate as Combine's `lnN`, which is exactly
    up**x where down = 1/up.
    `link` says how the sum m of the morphs acts: yields + m (`linear`), the same but never below zero (`clipped`),
    or yields * exp(m) (`log`). A `normalised` template is then scaled back to the sum of `yields`.
    With a `peak` in place of morphs, the template is `yields` times the peak. With a `shape` in place of both, it is
    `yields` times that program's result, which is a scalar or has one element for each of the channel's rows.
    `link` and `normalised` do not act on a shape.
    """

    name: str
    yields: Array
    scales: tuple[str, ...] = ()
    factors: Factors | None = None
    log_factors: Factors | None = None
    morphs: Morphs | None = None
    link: Literal["linear", "clipped", "log"] = "linear"
    normalised: bool = False
    peak: Peak | None = None
    shape: Program | None = None

    @property
    def is_signal(self) -> bool:
        return MU in self.scales or SQRT_MU in self.scales or SIGNAL in self.scales

    @property
    def interpolated(self) -> tuple[str, ...]:
        """The names in `factors`, `log_factors` and `morphs`, once for each use."""
        return sum((part.names for part in (self.factors, self.log_factors, self.morphs) if part), ())

    @property
    def names(self) -> tuple[str, ...]:
        """Every parameter and formula that acts on the sample."""
        of_peak = (self.peak.position, self.peak.width) if self.peak else ()
        return self.scales + self.interpolated + of_peak + (self.shape.names if self.shape else ())


class PerBin(Struct, frozen=True, eq=False):
    """One private parameter x for each bin where `size` is not 0. It acts on the `samples` at these channel positions.

    | kind       | effect                                  | constraint                                  |
    | `gaussian` | multiplies the samples                  | Gaussian about 1, of width `size`           |
    | `poisson`  | multiplies the samples                  | `size` events, where `size` * x are expected |
    | `free`     | multiplies the samples                  | none; it starts at `size`                   |
    | `shift`    | adds x * sqrt(sum_s (errors[s] F_s)^2)  | unit Gaussian                               |

    `errors` has the shape (samples, bins). A factor stays above 1e-10 whatever `low` says.
    """

    name: str
    kind: Literal["gaussian", "poisson", "free", "shift"]
    samples: tuple[int, ...]
    size: Array
    errors: Array | None = None
    low: float = -inf
    high: float = inf
    fixed: bool = False


class Function(Struct, frozen=True, omit_defaults=True):
    """What a channel's sample called `name` stands for: a background with up to `order` + 1 free parameters.

    The likelihood needs only the sample. This lets `functions` build the background again, in another form or range.
    `shape` is a named family, a `formula` in `VARIABLE` and the parameters `free`, or a `sum` or `envelope`.
    """

    name: str
    shape: str
    order: int
    sqrt_s: float | None = None
    formula: Formula | None = None
    free: tuple[tuple[str, Parameter], ...] = ()
    parts: tuple[Function, ...] = ()

    @property
    def has_order(self) -> bool:
        """Whether it is of a named family, which has a function of every order."""
        return not (self.formula or self.parts)


class Channel(Struct, frozen=True, eq=False):
    """Bins with their data. `observed` is None in a blinded channel, and NaN in the `hidden` ranges of its variable.

    A bin is a Poisson count with mean nu, unless the channel has
    - `sigmas`: each bin is a Gaussian measurement of nu, or
    - `weights`: nu is a density, and a bin adds weight * nu - observed * log(nu) to -log L. An event has weight 0 and
      observed 1; a quadrature node has a positive weight and observed 0. Asimov data and toys sit on the nodes.

    A spectrum has `edges`: those of its bins or, if it is unbinned, the ends of its range. Unbinned rows have
    `positions`. The nodes come first, in order, and their weights add up to the range. Rows in the `gaps`
    of its range are no part of the likelihood: they have no events, and `rows.row_weights` gives them the weight 0.

    A `tabulated` channel has NaN for its data, and its -ln L among the model's `penalties`. That is known for each
    bin's nu between these two ends. One that `is_constraint` is a workspace's auxiliary measurement of a formula.
    """

    name: str
    observed: Array | None
    samples: tuple[Sample, ...]
    per_bin: tuple[PerBin, ...] = ()
    sigmas: Array | None = None
    weights: Array | None = None
    edges: Array | None = None
    positions: Array | None = None
    function: Function | None = None
    hidden: tuple[tuple[float, float], ...] = ()
    gaps: tuple[tuple[float, float], ...] = ()
    tabulated: tuple[tuple[float, float], ...] = ()
    is_constraint: bool = False

    @property
    def n_bins(self) -> int:
        return len(self.samples[0].yields)


STRENGTH = Parameter(1.0, low=0.0)  # unless a model declares `MU` otherwise
_ROOT = Formula("sqrt", (MU,))


class Model(Struct, frozen=True, eq=False, dict=True):
    """The likelihood of one point. Parameters that no sample uses are ignored. `groups` name sets of parameters.

    `poi` is the parameter of interest: the one that tests and limits are about, and that their code calls mu.
    `penalties` name formulas that are added to -ln L. Unlike constraints and channels, they have no measurement that
    toys or Asimov data could move: a Gaussian or Poisson term in a formula is better a channel of one row.
    """

    channels: tuple[Channel, ...]
    parameters: dict[str, Parameter] = {}
    formulas: dict[str, Formula] = {}
    groups: dict[str, tuple[str, ...]] = {}
    poi: str = MU
    penalties: tuple[str, ...] = ()

    def formula(self, name: str) -> Formula | None:
        return _ROOT if name == SQRT_MU else self.formulas.get(name)

    @property
    def is_blind(self) -> bool:
        return any(channel.observed is None or channel.hidden for channel in self.channels)
