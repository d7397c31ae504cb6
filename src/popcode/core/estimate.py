"""A cue as a Gaussian likelihood."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.compiled import compiled
from .checks import Floats, as_floats


class Estimate:
    """A Gaussian likelihood for each trial: what one cue alone says, without any prior.

    Parameters
    ----------
    mean, sd : array_like
        In the stimulus's units; they broadcast. A cue is absent where its mean is NaN or its sd is
        infinite. Gaussian cues are combined with their sds held between 1e-75 and 1e50.

    Examples
    --------
    >>> Estimate([-5.0, 5.0], sd=2).sd
    array([2., 2.])
    """

    mean: Floats
    sd: Floats

    def __init__(self, mean: ArrayLike, sd: ArrayLike) -> None:
        means, sds = as_floats("mean", mean), as_floats("sd", sd)
        usual = _is_usual(means.ravel(), sds.ravel())
        if means.shape != sds.shape:
            try:
                shape = np.broadcast(means, sds).shape if sds.ndim else means.shape
            except ValueError:
                raise ValueError(f"mean {means.shape} and sd {sds.shape} must broadcast together.") from None
            means, sds = broadcast(means, shape), broadcast(sds, shape)
        self.mean, self.sd = means, sds
        if usual:
            return
        if np.isinf(means).any():
            raise ValueError("mean must be finite, or NaN for an absent cue, but holds an infinity.")
        if (wrong := ~(sds > 0) & ~np.isnan(means)).any():
            raise ValueError(f"sd must be above 0 (inf for an absent cue), but got {sds[wrong][0]:g}.")

    def __repr__(self) -> str:
        mean, sd = (np.array2string(each, precision=4, threshold=6) for each in (self.mean, self.sd))
        return f"Estimate(mean={mean}, sd={sd})"


def broadcast(values: Floats, shape: tuple[int, ...]) -> Floats:
    """``np.broadcast_to``, without its microseconds where there is one number or nothing to do."""
    if values.shape == shape:
        return values
    if not values.ndim:
        return np.ndarray(shape, values.dtype, values.tobytes(), 0, (0,) * len(shape))
    return np.broadcast_to(values, shape)


@compiled
def _is_usual(means: Floats, sds: Floats) -> bool:
    """Whether no mean is infinite and every sd is above 0."""
    count = 0
    for i in range(len(means)):
        count += abs(means[i]) != math.inf
    for i in range(len(sds)):
        count += sds[i] > 0
    return count == len(means) + len(sds)
