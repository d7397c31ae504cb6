"""A decoder's evidence, as the tiles that the recursions ask for."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from popcode.core.checks import Floats
from popcode.core.evidence import Evidence

from .recursions import TileWork
from .tempering import scaled_softmax

_READ_CELLS = 2**20  # values read from disk at a time


def likelihood_tiles(evidence: Evidence, power: float) -> TileWork:
    """A function that fills a tile with normalized likelihoods, raised to ``power``."""
    values, flat = evidence.activity.values, np.zeros(len(evidence.log_support))
    in_memory = isinstance(values, np.ndarray) or sparse.issparse(values)
    rows = len(evidence) if in_memory else max(_READ_CELLS // values.shape[1], 1)

    def read(first: int) -> Evidence:
        activity = replace(evidence.activity, values=np.asarray(values[first : first + rows]))
        return replace(evidence, activity=activity, seconds=evidence.seconds[first:])

    block = (lambda _: evidence) if in_memory else lru_cache(maxsize=4)(read)

    def fill(start: int, stop: int, tile: Floats) -> None:
        for first in range(start - start % rows, stop, rows):
            low, high = max(start, first), min(stop, first + rows)
            block(first).fill(
                low - first, high - first, tile[low - start : high - start], flat if power == 1 else None
            )
        if power != 1:
            scaled_softmax(tile, power, tile)

    return fill
