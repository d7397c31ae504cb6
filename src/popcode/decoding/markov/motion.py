"""One step of a Markov chain on a grid, as separable convolutions.

A state is a mode ``m`` (a kind of movement) and a point ``x``. The chain has the transition

    p(m', x' | m, x) = leave[m, x] switch[m, m'] kernel[m'](x' - x) arrive[m', x'] + landing[m', x']

where each kernel is a product of one short kernel for each axis, and ``landing`` is the chance of a jump.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ...core.checks import Floats, Indices
from ...core.grids import Axis, Grid
from ...kernels.compiled import compiled

# Beliefs sum to TOTAL, so that one as small as FLOOR, times a weight as small, is still a normal float.
TOTAL, FLOOR = 1e280, 1e-280
_NEGLIGIBLE = 1e-12
_UNROLL = 8

Best = Literal[True] | None  # Numba compiles only the branch that an argument's being None selects


class _Arrays(NamedTuple):
    backward: bool
    axes: Indices  # (dims, 2): the number of points, and 1 for a circle
    bands: Indices  # (modes, dims, 2): the offset of the first source point, and the number of weights
    weights: Floats  # (modes, dims, most weights)
    switch: Floats  # (modes, modes)
    leave: Floats  # this and the rest: (modes, points)
    arrive: Floats
    takeoff: Floats
    landing: Floats
    start: Floats


class Motion(_Arrays):
    """The arrays of the transition. With ``backward``, those of its transpose."""

    @cached_property
    def transposed(self) -> "Motion":
        """The motion that carries messages from later bins to earlier ones."""
        bands, weights = self.bands.copy(), np.zeros(self.weights.shape)
        for mode, own in enumerate(self.bands.tolist()):
            for k, (first, length) in enumerate(own):
                bands[mode, k, 0] = 1 - first - length
                weights[mode, k, :length] = self.weights[mode, k, length - 1 :: -1]
        scalings = self.arrive, self.leave, self.landing, self.takeoff, np.ones(self.start.shape)
        return Motion(not self.backward, self.axes, bands, weights, self.switch.T.copy(), *scalings)

    def apply(self, belief: Floats) -> Floats:
        """Where a belief (modes, points) is one step later, kept off zero so that it can divide."""
        moved = np.empty_like(belief)
        move(self, belief * 1e100, moved, *workspace(self), None)
        return np.maximum(moved / 1e100, 1e-15 * belief.max())

    def with_jumps(self, jump: float, landing: Floats, start: Floats, floor: float) -> "Motion":
        """These steps, scaled to leave each state with the chance ``1 - jump``, and jumps to ``landing``."""
        leave = (1 - jump) / self.transposed.apply(self.takeoff)
        return self._replace(leave=leave, landing=jump * landing + floor, start=start + FLOOR)


def offsets(axis: Axis) -> Indices:
    """Every step that is possible along an axis, in points and in rising order."""
    return np.arange(axis.n) - axis.n // 2 if axis.period else np.arange(1 - axis.n, axis.n)


def convolution(space: Grid, kernels: Sequence[Sequence[Floats]], switch: Floats, cutoff: float) -> Motion:
    """A motion with no scaling and no jumps, from each mode's weights over each axis's `offsets`.

    Weights under ``cutoff`` at the ends of a kernel are left out.
    """
    bands = np.zeros((len(kernels), space.ndim, 2), dtype=np.intp)
    weights = np.zeros((*bands.shape[:2], 2 * max(space.shape) + _UNROLL))
    for mode, k in np.ndindex(bands.shape[:2]):
        low, high = np.flatnonzero(kernels[mode][k] >= cutoff)[[0, -1]]
        bands[mode, k] = -offsets(space.axes[k])[high], high - low + 1
        weights[mode, k, : high - low + 1] = kernels[mode][k][low : high + 1][::-1]
    weights = weights[..., : bands[..., 1].max() + _UNROLL].copy()
    axes = np.array([(axis.n, bool(axis.period)) for axis in space.axes], dtype=np.intp)
    ones = np.ones((len(kernels), space.size))
    return Motion(False, axes, bands, weights, switch, ones, ones, ones, 0 * ones, ones)


@compiled
def workspace(motion: Motion) -> tuple[Floats, Floats]:
    """The scratch arrays of `move`."""
    n_points = shortest = motion.start.shape[1]
    for k in range(len(motion.axes)):
        shortest = min(shortest, motion.axes[k, 0])
    return np.empty(motion.start.shape), np.empty(n_points + n_points // shortest * motion.weights.shape[2])


@compiled
def _pad(values: Floats, span: int, first: int, circular: bool, padded: Floats, width: int) -> None:
    """Widen each line of ``span`` values to ``width``, from its ``first``: wrapped, or with zeros."""
    done = 0
    while done < width:
        source = (first + done) % span if circular else first + done
        inside = 0 <= source < span
        count = min(width - done, span - source if inside else -source if source < 0 else width)
        for line in range(values.size // span):
            a, b = np.uint64(line * width + done), np.uint64(line * span + source)
            if inside:
                for i in range(np.uint64(count)):
                    padded[a + i] = values[b + i] if values[b + i] > _NEGLIGIBLE else 0.0
            else:
                for i in range(np.uint64(count)):
                    padded[a + i] = 0.0
        done += count


@compiled
def _weighted_sums(padded: Floats, width: int, w: Floats, stride: int, values: Floats, span: int) -> None:
    """In each line, ``values[i] = Σ w[k] padded[i + k stride]``, several weights a pass to spare stores."""
    s = np.uint64(stride)  # unsigned indices can't wrap around, which lets the loop use SIMD
    for k in range(0, w.size, _UNROLL):
        w0, w1, w2, w3 = w[k], w[k + 1], w[k + 2], w[k + 3]
        w4, w5, w6, w7 = w[k + 4], w[k + 5], w[k + 6], w[k + 7]
        for line in range(values.size // span):
            source, target = np.uint64(line * width + k * stride), np.uint64(line * span)
            for i in range(np.uint64(span)):
                a = source + i
                b = a + s + s + s + s
                low = w0 * padded[a] + w1 * padded[a + s] + w2 * padded[a + s + s] + w3 * padded[b - s]
                high = (
                    w4 * padded[b] + w5 * padded[b + s] + w6 * padded[b + s + s] + w7 * padded[b + s + s + s]
                )
                values[target + i] = low + high + (values[target + i] if k else 0.0)


@compiled(fastmath=("nnan", "nsz"))
def _weighted_maxima(padded: Floats, width: int, w: Floats, stride: int, values: Floats, span: int) -> None:
    s = np.uint64(stride)
    for k in range(0, w.size, 4):
        w0, w1, w2, w3 = w[k], w[k + 1], w[k + 2], w[k + 3]
        for line in range(values.size // span):
            source, target = np.uint64(line * width + k * stride), np.uint64(line * span)
            for i in range(np.uint64(span)):
                a = source + i
                top = max(
                    w0 * padded[a], w1 * padded[a + s], w2 * padded[a + s + s], w3 * padded[a + s + s + s]
                )
                values[target + i] = max(top, values[target + i] if k else 0.0)


@compiled
def _convolve(motion: Motion, values: Floats, padded: Floats, best: Best) -> None:
    """Convolve each mode's row of ``values`` with its kernel, in place, one axis after another."""
    for mode in range(values.shape[0]):
        row, span = values[mode], values.shape[1]
        for k in range(motion.axes.shape[0]):
            stride = span // motion.axes[k, 0]
            weights = motion.weights[mode, k][: -(-motion.bands[mode, k, 1] // _UNROLL) * _UNROLL]
            width = span + (weights.size - 1) * stride
            _pad(row, span, motion.bands[mode, k, 0] * stride, motion.axes[k, 1] > 0, padded, width)
            if best is not None:
                _weighted_maxima(padded, width, weights, stride, row, span)
            else:
                _weighted_sums(padded, width, weights, stride, row, span)
            span = stride


@compiled(fastmath=("contract", "reassoc", "nsz", "nnan"))
def move(motion: Motion, belief: Floats, moved: Floats, work: Floats, padded: Floats, best: Best) -> None:
    """``moved(s') = Σ belief(s) p(s' | s)``. With ``best``, the largest term in place of the sum."""
    n_modes, n_points = belief.shape
    leave, arrive, takeoff, landing = motion.leave, motion.arrive, motion.takeoff, motion.landing
    jumping = 0.0
    for m in range(n_modes):
        for x in range(n_points):
            work[m, x] = belief[m, x] * leave[m, x]
            moved[m, x] = 0.0
            term = belief[m, x] * takeoff[m, x]
            jumping = max(jumping, term) if best is not None else jumping + term
    if motion.backward:
        _convolve(motion, work, padded, best)
    for m in range(n_modes):
        for source in range(n_modes):
            chance = motion.switch[source, m]
            for x in range(n_points):
                term = chance * work[source, x]
                moved[m, x] = max(moved[m, x], term) if best is not None else moved[m, x] + term
    if not motion.backward:
        _convolve(motion, moved, padded, best)
    for m in range(n_modes):
        for x in range(n_points):
            stepped, jumped = moved[m, x] * arrive[m, x], jumping * landing[m, x]
            moved[m, x] = max(stepped, jumped) if best is not None else stepped + jumped
