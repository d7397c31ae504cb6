"""The filter, live."""

from typing import Any

import numpy as np

from ...core.checks import Floats, check_option
from ...core.parallel import allocate
from ...core.posterior import Posterior
from ...core.spaces import ESTIMATES
from ..streaming import Stream
from .recursions import FILTER, Sweep
from .tempering import scaled_softmax, temper


class SequenceStream(Stream):
    """A `SequenceDecoder`'s causal filter, a bin at a time."""

    def __init__(self, decoder: Any) -> None:
        super().__init__(decoder)
        self._single, self._chain, self._powers = decoder.decoder_, decoder.chain_, decoder.filter_powers_
        self._estimate = getattr(decoder.space_, check_option("estimate", self._single.estimate, ESTIMATES))
        self.reset()

    @property
    def posterior(self) -> Posterior:
        """The posterior of the last bin, or the prior if there has been none."""
        return self._chain.posterior(self._last)

    def reset(self) -> None:
        self._sweep, self._last = Sweep(self._chain.motion), self._chain.prior[None]

    def _advance(self, X: Floats) -> Floats:
        space = self._chain.space
        tile = allocate(len(X), space.size)
        if len(X):
            scaled_softmax(self._single.log_likelihood(X), self._powers.evidence, tile)
            self._sweep.run(tile, np.zeros(len(X) + 1, dtype=bool), FILTER)
            temper(tile, self._powers.posterior)
            self._last = tile[-1:]
        return self._estimate(tile)
