"""A cue as a Gaussian likelihood."""

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, as_floats


class Estimate:
    """A Gaussian likelihood for each trial: what one cue alone says, without any prior.

    Parameters
    ----------
    mean, sd : array_like
        In the stimulus's units; they broadcast. A cue is absent where its mean is NaN or its sd is
        infinite. An sd under 1e-75 counts as 1e-75, and one over 1e45 as infinite.

    Examples
    --------
    >>> Estimate([-5.0, 5.0], sd=2).sd
    array([2., 2.])
    """

    mean: Floats
    sd: Floats

    def __init__(self, mean: ArrayLike, sd: ArrayLike) -> None:
        means, sds = as_floats("mean", mean), as_floats("sd", sd)
        try:
            shape = np.broadcast_shapes(means.shape, sds.shape)
        except ValueError:
            raise ValueError(f"mean {means.shape} and sd {sds.shape} must broadcast together.") from None
        self.mean, self.sd = (x if x.shape == shape else np.broadcast_to(x, shape) for x in (means, sds))
        if (wrong := abs(means) > 1e50).any():  # the models square it, and multiply that by variances
            raise ValueError(
                f"mean must be finite, within ±1e50, or NaN for an absent cue, not {means[wrong][0]:g}."
            )
        if (wrong := ~(sds > 0) & ~np.isnan(means)).any():
            raise ValueError(f"sd must be above 0 (inf for an absent cue), but got {self.sd[wrong][0]:g}.")

    def __repr__(self) -> str:
        mean, sd = (np.array2string(each, precision=4, threshold=6) for each in (self.mean, self.sd))
        return f"Estimate(mean={mean}, sd={sd})"
