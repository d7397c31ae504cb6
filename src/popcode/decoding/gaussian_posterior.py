"""Gaussian posteriors, one for each sample."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, ndtri

from ..core.checks import Floats, as_floats, check_number


class GaussianPosterior:
    """A Gaussian for each sample, with the summaries of a `Posterior`.

    Attributes
    ----------
    mean, median, mode, sd : (samples,) or (samples, dims) arrays
    covariance : (samples, dims, dims) array

    Examples
    --------
    >>> post = GaussianPosterior(np.zeros(2), np.full((2, 1, 1), 4.0))
    >>> post.sd, post.contains([1.0, 5.0], 0.9)
    (array([2., 2.]), array([ True, False]))
    """

    def __init__(self, mean: Floats, covariance: Floats) -> None:
        self.mean = self.median = self.mode = mean
        self.covariance = covariance
        self.sd = np.sqrt(np.einsum("tkk->tk", covariance)).reshape(mean.shape)

    @property
    def entropy(self) -> Floats:
        """The differential entropy in nats, (samples,)."""
        return np.linalg.slogdet(2 * np.pi * np.e * self.covariance)[1] / 2

    def interval(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """The (low, high) ends of the central interval along each axis."""
        half = ndtri((1 + check_number("level", level, 0, 1)) / 2) * self.sd
        return self.mean - half, self.mean + half

    def contains(self, y: ArrayLike, level: float = 0.9) -> np.ndarray:
        """Whether each ``y`` is in the ellipse that holds ``level``, (samples,)."""
        return self._distances(y) <= chdtri(self.covariance.shape[1], 1 - check_number("level", level, 0, 1))

    def coverage(self, y: ArrayLike, level: float = 0.9) -> float:
        """The share of samples whose ``y`` is in the ellipse, among those where it is not NaN."""
        return float(self.contains(y, level)[~np.isnan(self._distances(y))].mean())

    def log_density(self, y: ArrayLike) -> Floats:
        """The log of the probability density at each ``y``, (samples,)."""
        return (self.covariance.shape[1] - self._distances(y)) / 2 - self.entropy

    def __len__(self) -> int:
        return len(self.mean)

    def __repr__(self) -> str:
        return f"<GaussianPosterior of {len(self):,} samples in {self.covariance.shape[1]}-D>"

    def _distances(self, y: ArrayLike) -> Floats:
        """Squared Mahalanobis distances."""
        truth = as_floats("y", y)
        if truth.shape not in (self.mean.shape, self.mean.shape[1:]):
            raise ValueError(f"y must have shape {self.mean.shape}, but has {truth.shape}.")
        errors = (truth - self.mean).reshape(len(self), -1, 1)
        return np.sum(errors * np.linalg.solve(self.covariance, errors), axis=(1, 2))
