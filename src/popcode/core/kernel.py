"""The log-likelihood kernel: from a tile of activity to log-likelihoods, within the cache."""

import math
import sys
from functools import cached_property

import numpy as np

from ..kernels.compiled import compiled
from ..kernels.simd import larger
from .activity import infinite_activity
from .checks import Floats
from .missing import Marginalizer
from .products import FEW_POINTS, lay_out, multiply
from .readout import Readout


def negative_activity(lowest: float) -> ValueError:
    return ValueError(
        f"Negative values in data: X holds {lowest:g}, but Poisson and negative-binomial noise describe "
        'spike counts. For z-scored or baseline-subtracted activity, use noise="auto" or "gaussian".'
    )


class Kernel:
    """A `Readout` packed into one matrix. It holds no state, so threads can share it."""

    def __init__(self, readout: Readout, counts_only: bool = False) -> None:
        self.readout = readout
        weights = readout.weights
        self.n_neurons, self.n_points = weights["second"].shape
        zeros = np.zeros((self.n_neurons, self.n_points))
        blocks = [weights.get("rate", zeros)] + [
            weights[name] for name in ("root", "square") if name in weights
        ]
        biases = [weights.get(name, zeros).sum(axis=0) for name in ("second", "constant")]
        matrix = np.vstack(blocks + biases)
        origin, center = (
            np.zeros(self.n_neurons) + (0 if each is None else each)
            for each in (readout.origin, readout.center)
        )
        # Rows at a time: few enough to stay in the L1 cache, or enough to pay for BLAS's packing.
        step = 8 * (1 + 128 // len(matrix)) if self.n_points <= FEW_POINTS else 256
        lowest = 0.0 if counts_only else -sys.float_info.max
        self._origin = origin
        self._packed = origin, center, lowest, "root" in weights, "square" in weights, lay_out(matrix), step

    @cached_property
    def _marginalizer(self) -> Marginalizer:
        return Marginalizer(self.readout)

    def fill(self, x: Floats, seconds: Floats, in_hz: bool, out: Floats) -> None:
        """Fill ``out`` with the log-likelihoods of the rows ``x``."""
        if not _fill(x, seconds, in_hz, *self._packed, out):
            self._fill_around_gaps(x, seconds, in_hz, out)

    def _fill_around_gaps(self, x: Floats, seconds: Floats, in_hz: bool, out: Floats) -> None:
        missing, to_hz = np.isnan(x), np.ones(len(x)) if in_hz else 1 / seconds
        above = x * to_hz[:, None]
        above -= self._origin
        np.copyto(above, self._marginalizer.stand_in, where=missing)
        if not _fill(above, seconds, True, np.zeros(self.n_neurons), *self._packed[1:], out):
            raise infinite_activity() if np.isinf(above).any() else negative_activity(np.nanmin(x))
        self._marginalizer.correct(above, missing, seconds, out)


@compiled
def _expand(
    x: Floats,
    seconds: Floats,
    in_hz: bool,
    origin: Floats,
    center: Floats,
    lowest: float,
    root: bool,
    square: bool,
    out: Floats,
) -> int:
    """Write each row's features. Returns how many are not zero, or -1 if a value is NaN or out of range."""
    n = np.uintp(x.shape[1])  # unsigned, so that no index is checked for counting from the end
    squares = n + n if root else n
    active = valid = 0
    for i in range(len(x)):
        time = seconds[i]
        to_count, per_second = time if in_hz else 1.0, 1 / time
        for k in range(n):
            count = x[i, k] * to_count - origin[k] * time
            out[i, k] = count
            active += count != 0
            valid += (count >= lowest) & (count < math.inf)
        if root:
            for k in range(n):
                out[i, n + k] = math.sqrt(larger(out[i, k] * time, 0.0))
        if square:
            for k in range(n):
                out[i, squares + k] = (out[i, k] - center[k] * time) ** 2 * per_second
        out[i, -2], out[i, -1] = time, 1.0
    return active * (1 + root + square) if valid == x.size else -1


@compiled
def _fill(
    x: Floats,
    seconds: Floats,
    in_hz: bool,
    origin: Floats,
    center: Floats,
    lowest: float,
    root: bool,
    square: bool,
    weights: Floats,
    step: int,
    out: Floats,
) -> bool:
    buffer = np.empty((min(step, len(x)), x.shape[1] * (1 + root + square) + 2))
    for start in range(0, len(x), step):
        stop = min(start + step, len(x))
        features = buffer[: stop - start]
        n_active = _expand(
            x[start:stop], seconds[start:stop], in_hz, origin, center, lowest, root, square, features
        )
        if n_active < 0:
            return False
        multiply(features, weights, n_active, out[start:stop])
    return True
