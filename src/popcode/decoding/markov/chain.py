"""Dynamics laid on a grid, with the choice of how wide a band to compute."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from popcode.core.checks import Floats
from popcode.core.spaces import Space

from .motion import Motion
from .recursions import Series, TileWork, smooth_series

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

    def smooth(self, series: Series, emit: TileWork) -> None:
        """As :func:`smooth_series`, but with a narrow band wherever that gives the same probabilities.

        The narrow motion rounds every smaller weight up to a floor. The posterior chance that a step used
        the floor is at most floor / overlap, and only such a step can make the two results differ.
        """
        if self._narrow is None or smooth_series(self._narrow, series, emit) < _NARROW_FLOOR / _TOLERANCE:
            smooth_series(self.motion, series, emit)
