"""An observer's prior on a source: normal, peaked, or a user's own.

peaked = (1 - peak_weight) N(mu_p, sigma_p²) + peak_weight Laplace(mu_p, peak_width)
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from ..core import checks
from ..core.checks import Floats, check_option
from ..core.grids import Axis
from .parameters import Table

PRIORS = {"normal": (), "peaked": ("peak_weight", "peak_width")}  # and their parameters besides the model's

Prior = str | Callable[[Floats], Any] | Floats


def check_prior(prior: Any, space: Any) -> Prior:
    """A prior's name, or a user's density or probabilities on the ``space``."""
    if space is not None and not isinstance(space, Axis):
        raise ValueError(f"space must be None, a Line or a Circle, but got {space!r}.")
    if isinstance(prior, str):
        return check_option("prior", prior, PRIORS)
    if space is None:
        raise ValueError(
            "A prior of your own needs a space that says where sources can be, such as Line(-45, 45)."
        )
    return prior if callable(prior) else checks.check_prior(prior, space.n)


def prior_masses(prior: Prior, space: Axis | None, table: Table, edges: Floats) -> Floats:
    """The probability of a source between each two ``edges``. These span the space, if there is one."""
    if isinstance(prior, str):
        # Under the ridge, this is the prior on the two sources' midpoint.
        sigma = min(table["sigma_p"], table["sigma_d"] / 2**0.5, 1e4 * np.ptp(edges))
        masses = _between(ndtr, (edges - table["mu_p"]) / sigma)
        if prior == "peaked":
            peak = _between(_laplace_cdf, (edges - table["mu_p"]) / table["peak_width"])
            masses += table["peak_weight"] * (peak - masses)
    else:
        assert space is not None
        s = (edges[1:] + edges[:-1]) / 2
        s = s % space.period if space.period else s
        density = prior(s) if callable(prior) else np.interp(s, space.points, prior, period=space.period)
        masses = checks.check_prior(density, len(s)) * np.diff(edges)
    return masses if space is None else masses / max(masses.sum(), 1e-300)


def _between(cdf: Callable[[Floats], Floats], z: Floats) -> Floats:
    """The masses of a symmetric distribution, each from the tail in which it keeps its digits."""
    return np.where(z[1:] < 0, np.diff(cdf(z)), -np.diff(cdf(-z)))


def _laplace_cdf(z: Floats) -> Floats:
    tail = np.exp(-abs(z)) / 2
    return np.where(z < 0, tail, 1 - tail)
