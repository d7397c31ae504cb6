"""Noise around a mean count. One object both draws activity and scores it."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.special import gammaln, xlogy

from ..core.checks import Floats, check_range
from ..core.readout import Readout, SharedCovariance
from . import likelihoods

Duration = Floats | float  # seconds: one number, or (samples, 1)

# A count model's rates are raised to this, so that one stray spike can't rule a stimulus out.
RATE_FLOOR = 1e-4


class Noise(ABC):
    """How counts scatter around their means, which are (samples, neurons) throughout."""

    counts_only = True  # activity can't be negative
    adds_over_time = True  # a long window is the sum of independent short ones

    @abstractmethod
    def sample(self, mean: Floats, duration: Duration = 1.0, random_state: Any = None) -> np.ndarray:
        """Draw counts, (samples, neurons)."""

    @abstractmethod
    def log_probability(self, counts: ArrayLike, mean: Floats, duration: Duration = 1.0) -> Floats:
        """The log probability (or density) of each sample's counts, (samples,)."""

    @abstractmethod
    def whiten(self, change: Floats, mean: Floats, duration: Duration = 1.0) -> Floats:
        """A change of the mean counts in units of the noise. Its squares sum to Fisher information."""

    @abstractmethod
    def readout(self, rates: Floats, duration: float) -> Readout:
        """`log_probability` for (neurons, points) rates in Hz, in the form that decoders run."""

    def __repr__(self) -> str:
        def brief(value: Any) -> str:
            return f"{float(value):g}" if np.ndim(value) == 0 else f"<{' × '.join(map(str, value.shape))}>"

        shown = (f"{name}={brief(value)}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(shown)})"


def _per_neuron(name: str, value: Floats, n_neurons: int) -> Floats:
    if value.shape not in ((), (n_neurons,)):
        raise ValueError(
            f"{name} must be one number or one for each of {n_neurons} neurons, not {value.shape}."
        )
    return np.full(n_neurons, value)


def _over_root(change: Floats, variance: Floats) -> Floats:
    sd = np.sqrt(variance)
    np.copyto(sd, np.inf, where=sd == 0)
    return change / sd


class PoissonNoise(Noise):
    """Independent Poisson counts: the variance equals the mean."""

    def sample(self, mean: Floats, duration: Duration = 1.0, random_state: Any = None) -> np.ndarray:
        return np.random.default_rng(random_state).poisson(mean)

    def log_probability(self, counts: ArrayLike, mean: Floats, duration: Duration = 1.0) -> Floats:
        x = check_range("A Poisson count", counts, 0)
        return (xlogy(x, mean) - mean - gammaln(x + 1)).sum(axis=-1)

    def whiten(self, change: Floats, mean: Floats, duration: Duration = 1.0) -> Floats:
        return _over_root(change, mean)

    def readout(self, rates: Floats, duration: float) -> Readout:
        return likelihoods.poisson(np.maximum(rates, RATE_FLOOR))


class NegativeBinomialNoise(Noise):
    """Independent counts with the variance ``m + m² / shape`` at a mean of m.

    Parameters
    ----------
    shape : float or (neurons,) array_like
        The shape of each neuron's own gamma-distributed gain. A large one gives Poisson counts.
    """

    adds_over_time = False

    def __init__(self, shape: ArrayLike = 5.0) -> None:
        self.shape = check_range("shape", shape, 0, above=True)

    def _shapes(self, mean: Floats) -> Floats:
        return _per_neuron("shape", self.shape, np.shape(mean)[-1])

    def sample(self, mean: Floats, duration: Duration = 1.0, random_state: Any = None) -> np.ndarray:
        rng, shape = np.random.default_rng(random_state), self._shapes(mean)
        return rng.poisson(rng.standard_gamma(shape, np.shape(mean)) * (mean / shape))

    def log_probability(self, counts: ArrayLike, mean: Floats, duration: Duration = 1.0) -> Floats:
        x, shape = check_range("A negative-binomial count", counts, 0), self._shapes(mean)
        ways = gammaln(x + shape) - gammaln(shape) - gammaln(x + 1)
        return (ways + xlogy(x, mean / shape) - (x + shape) * np.log1p(mean / shape)).sum(axis=-1)

    def whiten(self, change: Floats, mean: Floats, duration: Duration = 1.0) -> Floats:
        return _over_root(change, mean + mean**2 / self._shapes(mean))

    def readout(self, rates: Floats, duration: float) -> Readout:
        shape = self._shapes(rates.T)[:, None]
        return likelihoods.negative_binomial(np.maximum(rates, RATE_FLOOR), shape, duration)


class GaussianNoise(Noise):
    """Gaussian noise whose variance grows with the window: a count of T seconds has the sd ``sd √T``.

    Parameters
    ----------
    sd : float or (neurons,) array_like
        The sd of a one-second count.
    correlation : float or (neurons, neurons) array_like
        The correlation of every pair of neurons, or their correlation matrix.
    """

    counts_only = False

    def __init__(self, sd: ArrayLike = 1.0, correlation: ArrayLike | None = 0.0) -> None:
        self.sd = check_range("sd", sd, 0, above=True)
        self.correlation = check_range(
            "correlation", 0 if correlation is None else correlation, -1 - 1e-9, 1 + 1e-9
        )

    def _cholesky(self, n_neurons: int) -> Floats:
        """The lower triangular root of the covariance of a one-second count."""
        matrix = self.correlation
        if matrix.ndim == 0:
            matrix = np.where(np.eye(n_neurons, dtype=bool), 1.0, matrix)
        if matrix.shape != (n_neurons, n_neurons):
            raise ValueError(
                f"correlation must be one number or {n_neurons} × {n_neurons}, not {matrix.shape}."
            )
        if not (np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)):
            raise ValueError("A correlation matrix must be symmetric, with ones on its diagonal.")
        try:
            return _per_neuron("sd", self.sd, n_neurons)[:, None] * np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise ValueError(
                f"{n_neurons} neurons can't have this correlation: the matrix must be positive definite, so "
                f"one shared value must lie between {-1 / max(n_neurons - 1, 1):.3g} and 1."
            ) from None

    def sample(self, mean: Floats, duration: Duration = 1.0, random_state: Any = None) -> np.ndarray:
        n_neurons = np.shape(mean)[-1]
        noise = np.random.default_rng(random_state).standard_normal(np.shape(mean))
        if self.correlation.any():
            noise = noise @ self._cholesky(n_neurons).T
        else:
            noise *= _per_neuron("sd", self.sd, n_neurons)
        noise *= np.sqrt(duration)
        return np.add(noise, mean, out=noise)

    def log_probability(self, counts: ArrayLike, mean: Floats, duration: Duration = 1.0) -> Floats:
        z = self.whiten(check_range("counts", counts) - mean, mean, duration)
        sds = self._cholesky(z.shape[-1]).diagonal()
        return -0.5 * (z**2 + np.log(2 * np.pi * duration * sds**2)).sum(axis=-1)

    def whiten(self, change: Floats, mean: Floats, duration: Duration = 1.0) -> Floats:
        change = change / np.sqrt(duration)
        if not self.correlation.any():
            return change / _per_neuron("sd", self.sd, change.shape[-1])
        return linalg.solve_triangular(self._cholesky(change.shape[-1]), change.T, lower=True).T

    def readout(self, rates: Floats, duration: float) -> Readout:
        sd = _per_neuron("sd", self.sd, len(rates))
        if not self.correlation.any():
            return likelihoods.gaussian(rates, sd[:, None] ** 2, rates.mean(axis=1))
        directions, sizes, _ = np.linalg.svd(self._cholesky(len(rates)) / sd[:, None])
        return likelihoods.correlated(SharedCovariance.from_spectrum("rate", rates, sd, directions, sizes**2))
