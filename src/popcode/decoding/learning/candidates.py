"""The noise models that a decoder can learn from sums."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...core.checks import Floats
from ...core.readout import Readout
from ...encoding import likelihoods
from ...encoding.noise import RATE_FLOOR
from .covariance import Spectrum, noise_spectrum
from .curves import Curves, FixedShrinkage
from .moments import Moments, over_points, ratio
from .sums import Frame, Sums
from .training import Sample


class IndependentModels:
    """Naive Bayes from one set of moments. With fixed shrinkage, it broadcasts over leading axes.

    ``spike`` is what one spike adds to each neuron's "count".
    """

    def __init__(self, moments: Moments, curves: Curves, spike: Floats | float = 1.0) -> None:
        self.moments, self.curves, self.spike = moments, curves, spike
        self.rates = curves.means(moments)
        self.window = float(ratio(moments.seconds.sum(), moments.rows.sum())) or 1.0

    @cached_property
    def positive_rates(self) -> Floats:
        if self.curves.automatic:  # a floor in Hz would depend on the unit
            return np.maximum(self.rates, np.maximum(1e-6 * self.moments.grand_mean, 1e-100))
        return np.maximum(self.rates, RATE_FLOOR * self.spike)

    def poisson(self, fano: Floats | None = None) -> Readout:
        return likelihoods.poisson(self.positive_rates, self.spike if fano is None else fano)

    def negative_binomial(self) -> Readout:
        """With the shape that explains each neuron's variance beyond Poisson."""
        moments = self.moments
        excess = moments.noise_variance - self.spike * moments.grand_mean
        mean_square = ratio(
            over_points(moments.seconds * self.positive_rates**2), over_points(moments.seconds)
        )
        spread = np.clip(ratio(excess, mean_square * self.window), 1e-9, 10)
        return likelihoods.negative_binomial(self.positive_rates, 1 / spread, self.window, self.spike)

    def gaussian(self) -> Readout:
        moments = self.moments
        variance = self.curves.variances(moments, self.rates)
        overall = moments.overall_variance
        if not isinstance(self.curves, FixedShrinkage):
            # Counts come in steps, which a Gaussian much narrower than a step would take for outliers.
            variance = variance + (self.spike / 2) ** 2 / self.window
        if self.curves.automatic:
            variance = variance / np.maximum(moments.trust, 1e-9) ** 2
        variance = np.where(overall > 0, np.maximum(variance, 1e-9 * overall), np.inf)
        return likelihoods.gaussian(self.rates, np.minimum(variance, 1e300), moments.shift[..., 0])


class Models:
    """Every noise model that one part of the training data supports."""

    def __init__(
        self, sums: Sums, sample: Callable[[], Sample], frame: Frame, curves: Curves, spike: Floats | float
    ) -> None:
        self.sums, self.sample, self.frame, self.curves = sums, sample, frame, curves
        self.independent = IndependentModels(sums.moments(frame), curves, spike)

    def candidates(self, noise: str, pooled: bool) -> list[tuple[str, Readout]]:
        """The named likelihoods that ``noise`` stands for. Without ``pooled``, there is one."""
        alone = self.independent
        if noise == "correlated":
            spectrum = self._spectrum()
            return [
                (noise, each)
                for each in (spectrum.variants() if pooled else [spectrum.shrunk(self._share())])
            ]
        if noise != "auto":
            return [(noise, getattr(alone, noise)())]
        dispersion = Dispersion(alone.moments, alone.spike)
        if not pooled:  # so few rows can't show that a neuron is steadier than Poisson
            return [("poisson", alone.poisson(np.maximum(dispersion.fano(), alone.spike)))]
        # Even a flat neuron speaks here, about the total, so one that is nearly silent is discounted.
        doubt = 1 / np.clip(4 * alone.moments.trust, 1e-9, 1)
        return [
            ("poisson", alone.poisson(dispersion.fano())),
            ("negative_binomial", alone.negative_binomial()),
            ("gaussian", alone.gaussian()),
            ("shared_gain", likelihoods.shared_gain(alone.positive_rates, doubt * dispersion.fano())),
            # A gain that varies much makes busy neurons look bursty, though given the gain they are not.
            (
                "shared_gain",
                likelihoods.shared_gain(alone.positive_rates, doubt * dispersion.fano(own=False)),
            ),
            *self.candidates("correlated", pooled),
        ]

    def pass_as_poisson(self) -> bool:
        """Whether the noise is that of independent Poisson neurons, as far as these rows can tell."""
        alone = self.independent
        return Dispersion(alone.moments, alone.spike).is_poisson() and self._spectrum().is_independent()

    def _spectrum(self) -> Spectrum:
        alone = self.independent
        return noise_spectrum(self.sums, self.sample(), self.frame, self.curves, alone.moments, alone.rates)

    def _share(self) -> float:
        """How far a covariance goes toward its diagonal, where no cross-validation says."""
        rows = over_points(self.sums.rows).max()
        prior_rows = self.curves.rows if isinstance(self.curves, FixedShrinkage) else len(self.frame.lowest)
        return max(prior_rows / (prior_rows + rows), 1e-9)


class Dispersion:
    """Each neuron's variance over its mean, in spikes, set against what chance would give."""

    def __init__(self, moments: Moments, spike: Floats | float) -> None:
        in_spikes = ratio(moments.noise_variance, moments.grand_mean * spike)
        self.spike, self.varying = spike, in_spikes > 0
        self.logs = np.log(np.where(self.varying, in_spikes, 1))
        self.n = int(np.count_nonzero(self.varying))
        self.typical = self.logs.sum() / max(self.n, 1)
        self.spread = ((self.logs - self.typical) ** 2 * self.varying).sum() / max(self.n, 1)
        self.chance = 2 / max(moments.spare_rows.mean(), 1)

    def fano(self, own: bool = True) -> Floats:
        """What count models divide by, which makes them blind to the unit and discounts bursty neurons.

        A neuron differs from the typical one only as far as chance can't explain, and a constant one is
        ignored.
        """
        real = max(self.spread - self.chance, 0)
        kept = own * (real / (real + self.chance) if self.n > 3 else 1)
        return np.where(
            self.varying, np.exp(self.typical + kept * (self.logs - self.typical)) * self.spike, 1e100
        )

    def is_poisson(self) -> bool:
        n, slack = max(self.n, 1), 0.05
        near_one = abs(self.typical) < slack + self.chance + 3 * np.sqrt(self.chance / n)
        return bool(self.n and near_one and self.spread < slack**2 + self.chance * (1.5 + 5 / np.sqrt(n)))
