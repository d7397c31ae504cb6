"""Noise around a mean count. One object both draws activity and scores it."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.special import gammaln, xlogy

from ..core.checks import Floats, check_range
from ..core.naive_bayes import gaussian_log_likelihood, poisson_log_likelihood

Duration = Floats | float  # seconds: one number, or (samples, 1)


class Noise(ABC):
    """How counts scatter around their means, which are (samples, neurons) throughout.

    For your own, a subclass needs only `sample` and `log_probability`. Decoders then use it exactly.

    Attributes
    ----------
    counts_only : bool
        True refuses negative activity, and raises rates to a small floor. Set it to False in a subclass
        whose values can be negative.
    """

    counts_only = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "log_probability" in vars(cls) and "whiten" not in vars(cls):  # a parent's is for other noise
            cls.whiten = Noise.whiten  # type: ignore[method-assign]

    @abstractmethod
    def sample(self, mean: Floats, duration: Duration = 1.0, random_state: Any = None) -> np.ndarray:
        """Draw counts, (samples, neurons)."""

    @abstractmethod
    def log_probability(self, counts: ArrayLike, mean: Floats, duration: Duration = 1.0) -> Floats:
        """The log probability (or density) of each sample's counts, (samples,).

        Where neurons were not recorded, it gets the columns of the others.
        """

    def whiten(self, change: Floats, mean: Floats, duration: Duration = 1.0) -> Floats:
        """A change of the mean counts in units of the noise. Its squares sum to Fisher information."""
        raise NotImplementedError(
            f"Fisher information needs {type(self).__name__} to define whiten(change, mean, duration)."
        )

    def for_neurons(self, recorded: np.ndarray) -> Self:
        """The noise of the neurons that a mask marks. Override it if a parameter differs by neuron."""
        return self

    def __repr__(self) -> str:
        def brief(value: Any) -> str:
            if not isinstance(value, np.ndarray):
                return repr(value)
            return f"<{' × '.join(map(str, value.shape))}>" if value.ndim else f"{value:g}"

        shown = (f"{name}={brief(value)}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(shown)})"


def _per_neuron(name: str, value: Floats, n_neurons: int) -> Floats:
    if value.shape not in ((), (n_neurons,)):
        raise ValueError(
            f"{name} must be one number or one for each of {n_neurons} neurons, not {value.shape}."
        )
    return np.full(n_neurons, value)


def _in_sds(change: Floats, variance: Floats) -> Floats:
    sd = np.sqrt(variance)
    np.copyto(sd, np.inf, where=sd == 0)
    return change / sd


class PoissonNoise(Noise):
    """Independent Poisson counts: the variance equals the mean."""

    def sample(self, mean: Floats, duration: Duration = 1.0, random_state: Any = None) -> np.ndarray:
        return np.random.default_rng(random_state).poisson(mean)

    def log_probability(self, counts: ArrayLike, mean: Floats, duration: Duration = 1.0) -> Floats:
        return poisson_log_likelihood(check_range("A Poisson count", counts, 0), mean)

    def whiten(self, change: Floats, mean: Floats, duration: Duration = 1.0) -> Floats:
        return _in_sds(change, mean)


class NegativeBinomialNoise(Noise):
    """Independent counts with the variance ``m + m² / shape`` at a mean of m.

    Parameters
    ----------
    shape : float or (neurons,) array_like
        The shape of each neuron's own gamma-distributed gain. A large one gives Poisson counts.
    """

    def __init__(self, shape: ArrayLike = 5.0) -> None:
        self.shape = check_range("shape", shape, 0, above=True)

    def shapes(self, n_neurons: int) -> Floats:
        """The shape of each neuron."""
        return _per_neuron("shape", self.shape, n_neurons)

    def sample(self, mean: Floats, duration: Duration = 1.0, random_state: Any = None) -> np.ndarray:
        rng, shape = np.random.default_rng(random_state), self.shapes(np.shape(mean)[-1])
        return rng.poisson(rng.standard_gamma(shape, np.shape(mean)) * (mean / shape))

    def log_probability(self, counts: ArrayLike, mean: Floats, duration: Duration = 1.0) -> Floats:
        x, shape = check_range("A negative-binomial count", counts, 0), self.shapes(np.shape(mean)[-1])
        ways = gammaln(x + shape) - gammaln(shape) - gammaln(x + 1)
        return (ways + xlogy(x, mean / shape) - (x + shape) * np.log1p(mean / shape)).sum(axis=-1)

    def whiten(self, change: Floats, mean: Floats, duration: Duration = 1.0) -> Floats:
        return _in_sds(change, mean + mean**2 / self.shapes(np.shape(mean)[-1]))

    def for_neurons(self, recorded: np.ndarray) -> Self:
        part = copy(self)
        part.shape = self.shapes(len(recorded))[recorded]
        return part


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

    def sds(self, n_neurons: int) -> Floats:
        """The sd of each neuron's one-second count."""
        return _per_neuron("sd", self.sd, n_neurons)

    def cholesky(self, n_neurons: int) -> Floats:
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
            return self.sds(n_neurons)[:, None] * np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise ValueError(
                f"{n_neurons} neurons can't have this correlation: the matrix must be positive definite, so "
                f"one shared value must lie between {-1 / max(n_neurons - 1, 1):.3g} and 1."
            ) from None

    def sample(self, mean: Floats, duration: Duration = 1.0, random_state: Any = None) -> np.ndarray:
        n_neurons = np.shape(mean)[-1]
        noise = np.random.default_rng(random_state).standard_normal(np.shape(mean))
        if self.correlation.any():
            noise = noise @ self.cholesky(n_neurons).T
        else:
            noise *= self.sds(n_neurons)
        noise *= np.sqrt(duration)
        return np.add(noise, mean, out=noise)

    def log_probability(self, counts: ArrayLike, mean: Floats, duration: Duration = 1.0) -> Floats:
        x = check_range("counts", counts)
        if not self.correlation.any():
            return gaussian_log_likelihood(x, mean, duration * self.sds(x.shape[-1]) ** 2)
        # Correlated counts are a linear mix of independent ones, whose determinant scales the density.
        mix = self.cholesky(x.shape[-1])
        independent = linalg.solve_triangular(mix, (x - mean).T, lower=True).T
        return gaussian_log_likelihood(independent, 0, duration) - np.log(mix.diagonal()).sum()

    def whiten(self, change: Floats, mean: Floats, duration: Duration = 1.0) -> Floats:
        change = change / np.sqrt(duration)
        if not self.correlation.any():
            return change / self.sds(change.shape[-1])
        return linalg.solve_triangular(self.cholesky(change.shape[-1]), change.T, lower=True).T

    def for_neurons(self, recorded: np.ndarray) -> Self:
        part = copy(self)
        part.sd = self.sds(len(recorded))[recorded]
        if self.correlation.ndim:
            part.correlation = self.correlation[np.ix_(recorded, recorded)]
        return part
