"""The log-likelihood kernel: from a tile of activity to log-likelihoods or posteriors, within the cache."""

import math
from functools import cached_property

import numpy as np

from .activity import infinite_activity
from .checks import Floats, Indices
from .compiled import compiled
from .missing import Marginalizer
from .products import FEW_POINTS, lay_out, multiply
from .readout import Readout
from .softmax import check_possible, normalize_into

_NO_PRIOR = np.empty(0)


def negative_activity(lowest: float) -> ValueError:
    return ValueError(
        f"Negative values in data: X holds {lowest:g}, but Poisson and negative-binomial noise describe "
        'spike counts. For z-scored or baseline-subtracted activity, use noise="auto" or "gaussian".'
    )


class Kernel:
    """A :class:`Readout` packed into one matrix. It holds no state, so threads can share it."""

    def __init__(self, readout: Readout, counts_only: bool = False) -> None:
        self.readout, self.counts_only = readout, counts_only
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
        step = 4 if self.n_points <= FEW_POINTS else 256
        self._packed = origin, center, "root" in weights, "square" in weights, lay_out(matrix), step

    @cached_property
    def _marginalizer(self) -> Marginalizer:
        return Marginalizer(self.readout)

    def fill(
        self, x: Floats, seconds: Floats, in_hz: bool, out: Floats, log_prior: Floats | None = None
    ) -> tuple[Floats, Indices]:
        """Fill ``out`` with the log-likelihoods of the rows ``x`` or, given a prior, with their posteriors.

        Posteriors come with each row's log evidence and its number of zeros.
        """
        log_evidence, zeros = np.empty(len(x)), np.empty(len(x), dtype=np.intp)
        prior = _NO_PRIOR if log_prior is None else log_prior
        not_finite, negative = _fill(x, seconds, in_hz, *self._packed, prior, out, log_evidence, zeros)
        if not_finite and np.isinf(x).any():
            raise infinite_activity()
        if negative and self.counts_only:
            raise negative_activity(np.nanmin(x))
        if not_finite:
            self._marginalizer.correct(x, seconds, np.ones(len(x)) if in_hz else 1 / seconds, out)
            if log_prior is not None:
                normalize_into(out, log_prior, log_evidence, zeros)
        if log_prior is not None:
            check_possible(log_evidence)
        return log_evidence, zeros


@compiled
def _expand(
    x: Floats,
    seconds: Floats,
    in_hz: bool,
    origin: Floats,
    center: Floats,
    root: bool,
    square: bool,
    out: Floats,
) -> tuple[int, int, int]:
    """Write each row's features. Returns how many are not zero, and the non-finite and negative inputs."""
    n = x.shape[1]
    active = not_finite = negative = 0
    for i in range(len(x)):
        time = seconds[i]
        to_count, per_second = time if in_hz else 1.0, 1 / time
        for k in range(n):
            count = x[i, k] * to_count - origin[k] * time
            finite = abs(count) < math.inf
            out[i, k] = count if finite else 0.0
            active += count != 0
            not_finite += not finite
            negative += x[i, k] < 0
        if root:
            counts, roots = out[i, :n], out[i, n:]
            for k in range(n):
                roots[k] = math.sqrt(counts[k] * time if counts[k] > 0 else 0.0)
        if square:
            counts, squares = out[i, :n], out[i, n + n * root :]
            for k in range(n):
                deviation = counts[k] - center[k] * time
                squares[k] = deviation * deviation * per_second if x[i, k] == x[i, k] else 0.0
        out[i, -2], out[i, -1] = time, 1.0
    return active * (1 + root + square), not_finite, negative


@compiled
def _fill(
    x: Floats,
    seconds: Floats,
    in_hz: bool,
    origin: Floats,
    center: Floats,
    root: bool,
    square: bool,
    weights: Floats,
    step: int,
    log_prior: Floats,
    out: Floats,
    log_evidence: Floats,
    zeros: Indices,
) -> tuple[int, int]:
    buffer = np.empty((min(step, len(x)), x.shape[1] * (1 + root + square) + 2))
    not_finite = negative = 0
    for start in range(0, len(x), step):
        stop = min(start + step, len(x))
        features = buffer[: stop - start]
        found = _expand(x[start:stop], seconds[start:stop], in_hz, origin, center, root, square, features)
        multiply(features, weights, found[0], out[start:stop])
        not_finite += found[1]
        negative += found[2]
    if len(log_prior) and not not_finite:
        normalize_into(out, log_prior, log_evidence, zeros)
    return not_finite, negative
