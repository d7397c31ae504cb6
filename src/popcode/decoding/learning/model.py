"""A decoder's finished likelihood."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from ...core.checks import Floats
from ...core.evidence import Scorer
from ...core.kernel import Kernel
from ...core.readout import Readout
from ...core.softmax import safe_log
from ...encoding.noise import Noise


@dataclass(frozen=True)
class Model:
    """Tuning curves in Hz, (neurons, points), with the likelihood that goes with them.

    That is the pool of the candidates ``names`` at their ``powers``, or a given noise that is yet to be
    raised to its power. ``possible`` is False at points that can't be decoded, and
    ``occupancy`` is the share of training rows at each point.
    """

    rates: Floats
    possible: np.ndarray
    occupancy: Floats
    names: list[str]
    powers: Floats
    counts_only: bool
    likelihood: Readout | Noise

    @cached_property
    def scorer(self) -> Scorer:
        any_length = not isinstance(self.likelihood, Noise) or self.likelihood.adds_over_time
        return Scorer(self._kernel, any_length, safe_log(self.possible.astype(np.float64)))

    def _kernel(self, seconds: float) -> Kernel:
        readout = self.likelihood
        if isinstance(readout, Noise):
            readout = readout.readout(self.rates, seconds).tempered(self.powers[0])
        return Kernel(readout, self.counts_only)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}
