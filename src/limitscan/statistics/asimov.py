"""One model with the data sets that every calculator starts from."""

from functools import cached_property
from math import sqrt

from limitscan.errors import FitError
from limitscan.fitting.objective import Minimiser
from limitscan.fitting.precompile import compile_kernels
from limitscan.fitting.profile import Profile
from limitscan.fitting.starts import moves, mu_grid
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.rows import without_events
from limitscan.model.spec import Array, Model


class Analysis:
    """A likelihood with its profiles on the data and on Asimov data without signal. Fits are made when asked for."""

    def __init__(self, model: Model, expected: str = "postfit") -> None:
        compile_kernels()
        self.likelihood = Likelihood(model)
        self.minimiser = Minimiser(self.likelihood)
        self.is_blind = model.is_blind
        has_data = any(channel.observed is not None for channel in model.channels)
        self.expected_from = expected if has_data else "prefit"

    @cached_property
    def toy_minimiser(self) -> Minimiser:
        """The one for drawn data, which sit on an unbinned channel's nodes: its events would only cost time."""
        drawn = without_events(self.likelihood.model)
        return self.minimiser if drawn is self.likelihood.model else Minimiser(Likelihood(drawn))

    @cached_property
    def data(self) -> Profile:
        """The profile on the data, without the blinded channels."""
        return Profile(self.minimiser, self.likelihood.observed, self.likelihood.nominal())

    @cached_property
    def postfit(self) -> Profile:
        """The profile on Asimov data from the fit without signal. Observed p-values always refer to this one."""
        return asimov_profile(self.minimiser, self.data.at(0.0).x)

    @cached_property
    def expected(self) -> Profile:
        """The profile behind expected results."""
        is_postfit = self.expected_from == "postfit"
        return self.postfit if is_postfit else asimov_profile(self.minimiser, self.likelihood.nominal())

    @cached_property
    def grid(self) -> list[float]:
        """Values of mu that resolve a prediction that is not linear in it. A linear one needs none."""
        likelihood = self.likelihood
        return mu_grid(likelihood).tolist() if likelihood.has_signal and not likelihood.is_linear else []

    @cached_property
    def turns(self) -> bool:
        """Whether some yield both rises and falls as mu grows, as with interference."""
        if not self.grid:
            return False
        steps = moves(self.likelihood, self.likelihood.mu_index, [0.0, *self.grid])
        return bool(((steps > 0).any(axis=0) & (steps < 0).any(axis=0)).any())

    def mu_hat(self) -> float | None:
        """Return the best fit, also where it is negative, or None where the data are blinded or do not settle it."""
        if self.is_blind or not self.likelihood.has_signal:
            return None
        try:
            return self.data.unbounded().mu
        except FitError:
            return None


def asimov_profile(minimiser: Minimiser, x: Array) -> Profile:
    """Return the profile on the data that equal their expectation at `x` (arXiv:1007.1727, section 3.2)."""
    return Profile(minimiser, minimiser.likelihood.asimov(x), x)


def separation(profile: Profile, mu: float) -> tuple[float, float]:
    """Return mu / sigma = sqrt(q_A) and its slope, from Asimov data without signal (arXiv:1007.1727, equation 30)."""
    null, fit = profile.at(0.0), profile.at(mu)
    root = sqrt(max(2 * (fit.nll - null.nll), 0.0))
    return root, fit.slope / root if root else 0.0


def observed_q0(profile: Profile) -> float:
    """Return q0 = -2 ln [L(0) / L(mu_hat)] with mu_hat >= 0 (arXiv:1007.1727, equation 12)."""
    return max(2 * (profile.at(0.0).nll - profile.best.nll), 0.0)
