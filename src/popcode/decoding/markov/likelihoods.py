"""A decoder's evidence, as the tiles that the recursions ask for."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy import sparse

from ...core.checks import Floats
from ...core.evidence import Evidence
from .recursions import TileWork
from .tempering import scaled_softmax

_READ_CELLS = 2**20  # values read from disk at a time


def likelihood_tiles(evidence: Evidence, power: float) -> TileWork:
    """A function that fills a tile with normalized likelihoods, raised to ``power``."""
    values, flat = evidence.activity.values, np.zeros(len(evidence.log_support))
    prior = flat if power == 1 else None

    def fill_from(block: Evidence, start: int, stop: int, tile: Floats) -> None:
        block.fill(start, stop, tile, prior)
        if power != 1:
            scaled_softmax(tile, power, tile)

    if isinstance(values, np.ndarray) or sparse.issparse(values):
        return partial(fill_from, evidence)
    rows = max(_READ_CELLS // values.shape[1], 1)

    @lru_cache(maxsize=4)
    def read(first: int) -> Evidence:
        activity = replace(evidence.activity, values=np.asarray(values[first : first + rows]))
        return replace(evidence, activity=activity, seconds=evidence.seconds[first:])

    def fill(start: int, stop: int, tile: Floats) -> None:
        for first in range(start - start % rows, stop, rows):
            low, high = max(start, first), min(stop, first + rows)
            fill_from(read(first), low - first, high - first, tile[low - start : high - start])

    return fill
