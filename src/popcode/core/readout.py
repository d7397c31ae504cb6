"""The one form that every log-likelihood takes: a weighted sum of each neuron's features."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .checks import Floats


def root(rates: Floats) -> Floats:
    """The feature whose noise is nearly the same at every rate. A rate below the origin counts as zero."""
    return np.sqrt(np.maximum(rates, 0))


@dataclass(frozen=True)
class SharedGain:
    """Marks a term that ignores the population's total, so that a missing neuron changes the others'.

    ``shares`` (neurons, points) sum to 1 over neurons, and ``scale`` (neurons,) weighs their counts.
    """

    shares: Floats
    scale: Floats


@dataclass(frozen=True)
class SharedCovariance:
    """Marks a Gaussian term on ``feature`` whose neurons covary, for the same purpose.

    Its precision matrix is ``diag(diagonal) - factor @ factor.T``, and ``means`` is (neurons, points).
    """

    feature: str
    means: Floats
    diagonal: Floats
    factor: Floats

    @classmethod
    def from_spectrum(
        cls, feature: str, means: Floats, sd: Floats, directions: Floats, sizes: Floats, rest: float = np.inf
    ) -> "SharedCovariance":
        """From noise that, in units of ``sd``, has the variances ``sizes`` along orthonormal ``directions``.

        ``rest`` is its variance along every other direction, if there are any.
        """
        least = min(rest, sizes.min(initial=np.inf))
        kept = sizes > least * (1 + 1e-12)
        factor = directions[:, kept] * np.sqrt(1 / least - 1 / sizes[kept]) / sd[:, None]
        return cls(feature, means, 1 / (least * sd**2), factor)

    def precision_times(self, columns: Floats) -> Floats:
        return self.diagonal[:, None] * columns - self.factor @ (self.factor.T @ columns)

    @cached_property
    def terms(self) -> tuple[Floats, Floats]:
        """``-(z - mean)ᵀ precision (z - mean) / 2`` as a weight on z and a bias, each (neurons, points)."""
        center = self.means.mean(axis=1, keepdims=True)
        slope = self.precision_times(self.means - center)
        return slope, -slope * (self.means + center) / 2


@dataclass(frozen=True)
class Readout:
    """A log-likelihood over points, up to a term that is the same for them all.

    For rates r in Hz above each neuron's ``origin``, over a window of T seconds it is, summed over neurons,

        constant + T (second + rate r + root √r + square (r - center)²)

    ``weights`` holds those of the five that are needed, each as (neurons, points). A silent neuron adds
    nothing but its bias, which is why sparse counts are cheap.
    """

    weights: dict[str, Floats]
    center: Floats | None = None
    origin: Floats | None = None
    gains: list[SharedGain] = field(default_factory=list)
    covariances: list[SharedCovariance] = field(default_factory=list)

    def features(self, rates: Floats, seconds: Floats) -> dict[str, Floats]:
        """What each of ``weights`` multiplies, for (rows, neurons) rates. The kernel compiles the same."""
        time = seconds[:, None]
        above = rates if self.origin is None else rates - self.origin
        centered = above if self.center is None else above - self.center
        return {
            "rate": time * above,
            "root": time * root(above),
            "square": time * centered**2,
            "second": time,
            "constant": np.ones((1, 1)),
        }

    def tempered(self, power: float) -> "Readout":
        """The likelihood raised to ``power``."""
        if power == 1:
            return self
        return replace(
            self,
            weights={name: power * weight for name, weight in self.weights.items()},
            gains=[replace(each, scale=power * each.scale) for each in self.gains],
            covariances=[
                replace(each, diagonal=power * each.diagonal, factor=power**0.5 * each.factor)
                for each in self.covariances
            ],
        )


def pool(readouts: Iterable[Readout]) -> Readout:
    """The product of several likelihoods. Those with a ``center`` must agree on it."""
    weights: dict[str, Floats] = {}
    center, gains, covariances = None, [], []
    for readout in readouts:
        for name, weight in readout.weights.items():
            weights[name] = weights[name] + weight if name in weights else weight
        center = center if readout.center is None else readout.center
        gains += readout.gains
        covariances += readout.covariances
    return Readout(weights, center, None, gains, covariances)
