"""Dynamics laid on a grid, with the choice of how wide a band to compute."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from ...core.checks import Floats
from ...core.naive_bayes import safe_log
from ...core.posterior import Posterior, without_prior
from ...core.spaces import Space
from .motion import Motion

_NARROW_FLOOR = 1e-19
_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Chain:
    """``dynamics`` on ``space``, with runs that start from ``prior`` (points,)."""

    dynamics: Any
    space: Space
    prior: Floats

    @cached_property
    def motion(self) -> Motion:
        """The transition, out to the smallest weights that float64 can hold."""
        return self.dynamics.motion(self.space, self.prior)

    @cached_property
    def _narrow(self) -> Motion | None:
        narrow = self.dynamics.motion(self.space, self.prior, _NARROW_FLOOR)
        return narrow if narrow.weights.size < self.motion.weights.size else None

    @cached_property
    def _log_prior(self) -> Floats:
        return safe_log(self.prior)

    @cached_property
    def log_start(self) -> Floats:
        """The log prior of a run's first bin, with the recursions' floor."""
        return safe_log(self.motion.start.sum(axis=0))

    def run(self, recursion: Callable[[Motion], float]) -> None:
        """Run the smoother or the best path with a narrow band, and again in full if that could matter.

        The narrow motion rounds every smaller weight up to a floor, and only a step that used the floor can
        make the two results differ. ``recursion`` returns the chance of its most surprising step, and the
        floor's share in that step is at most floor / chance.
        """
        if self._narrow is None or recursion(self._narrow) < _NARROW_FLOOR / _TOLERANCE:
            recursion(self.motion)

    def posterior(self, probability: Floats) -> Posterior:
        """A result of this chain, whose ``log_likelihood`` leaves out the prior so that it can be fused."""
        return Posterior(self.space, probability, partial(without_prior, probability, self._log_prior))
