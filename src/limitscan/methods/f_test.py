"""Which order a background function needs: fits without signal at each order, and a test of every step up."""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace
from scipy.special import chdtrc, fdtrc

from limitscan.config.methods import ChosenPoints, FTestSettings
from limitscan.dispatch import Patterns, Share, compute_with_keywords
from limitscan.model.functions import with_function
from limitscan.model.rows import cell_counts
from limitscan.model.spec import Channel, Model
from limitscan.results import Columns
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.toys.bank import ToyBank

_LOOK_AHEAD = 2  # orders: a spectrum that is symmetric in its range gains nothing from every other one


class Step(NamedTuple):
    """One order of one channel's function, and what the next order would gain.

    `improvement` is the fall in -2 log L, and `p_value` its chance from chi-squared with one degree of freedom.
    `f` is Fisher's statistic, that fall over the next order's deviance for each degree of freedom. It needs bins.
    """

    channel: str
    order: int
    deviance: float | None
    degrees_of_freedom: int | None
    improvement: float
    p_value: float
    f: float | None
    f_p_value: float | None
    is_enough: bool


@dataclass(frozen=True)
class FTest:
    """`orders` holds each channel's lowest order that is enough, or None if no order up to the highest is."""

    orders: dict[str, int | None]
    steps: tuple[Step, ...]

    def tables(self) -> dict[str, Columns]:
        said = (f"{name}: {'no order is enough' if n is None else f'order {n}'}" for name, n in self.orders.items())
        order = next(iter(self.orders.values())) if len(self.orders) == 1 else None
        message = "; ".join(said) or "no channel has both a free function and data"
        steps = dict(zip(Step._fields, map(list, zip(*self.steps, strict=True)), strict=False))
        row: Columns = {"order": [order], "status": ["ok"], "message": [message]}
        return {"f_test": row, "f_test_orders": steps} if steps else {"f_test": row}


def _visible_cells(channel: Channel) -> int:
    return int(np.isfinite(cell_counts(channel)).sum())


def _deviances(model: Model, channel: Channel, highest: int) -> list[float]:
    """Return -2 log L of the channel alone at each order from 0. For bins it is relative to a perfect fit."""
    assert channel.function
    alone = replace(model, channels=(channel,))
    orders = range(min(highest + 1, _visible_cells(channel) - 1))
    fitted = (with_function(alone, channel, replace(channel.function, order=order)) for order in orders)
    return [2 * Analysis(candidate).data.at(0.0).nll for candidate in fitted]


def _steps(model: Model, channel: Channel, settings: FTestSettings) -> list[Step]:
    assert channel.function
    highest = channel.function.order + 3 if settings.highest_order is None else settings.highest_order
    deviances, steps = _deviances(model, channel, highest + _LOOK_AHEAD), []
    for order, deviance in enumerate(deviances[: min(highest + 1, len(deviances) - 1)]):
        gains = [max(deviance - later, 0.0) for later in deviances[order + 1 : order + 1 + _LOOK_AHEAD]]
        chances = [float(chdtrc(added, gain)) for added, gain in enumerate(gains, 1)]
        step = Step(channel.name, order, None, None, gains[0], chances[0], None, None, min(chances) >= settings.alpha)
        if channel.weights is None:
            free = _visible_cells(channel) - order - 1
            f = gains[0] * (free - 1) / max(deviances[order + 1], 1e-9)
            step = step._replace(
                deviance=deviance, degrees_of_freedom=free, f=f, f_p_value=float(fdtrc(1, free - 1, f))
            )
        steps.append(step)
    return steps


def compute(model: Model, settings: FTestSettings, bank: ToyBank) -> FTest:
    tested = [c for c in model.channels if c.function and c.function.has_order and c.observed is not None]
    steps = {channel.name: _steps(model, channel, settings) for channel in tested}
    orders = {name: next((step.order for step in own if step.is_enough), None) for name, own in steps.items()}
    return FTest(orders, tuple(step for own in steps.values() for step in own))


def f_test(
    model: Model,
    *,
    alpha: Share = 0.05,
    highest_order: int | None = None,
    at: ChosenPoints = "middle",
    freeze: Patterns = (),
    seed: int = 1,
) -> FTest:
    """Return the order that each channel's background function needs.

    That is the lowest order on which neither of the next two improves, by the χ² probability of the fall in −2 ln L.
    """
    return cast(FTest, compute_with_keywords("f_test", **locals()))
