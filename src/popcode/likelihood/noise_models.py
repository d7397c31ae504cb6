"""The noise models of independent neurons that a decoder can learn from sums."""

import numpy as np

from ..core.checks import Floats
from . import matrix_form
from .matrix_form import RATE_FLOOR, MatrixForm
from .shrinkage import CurveEstimator, FixedShrinkage
from .statistics import Moments, over_points, ratio

_FANO_SLACK = 0.05  # Fano factors within about this share of 1 are as good as Poisson


class NoiseModels:
    """Naive Bayes from one set of moments. With fixed shrinkage, it broadcasts over leading axes.

    ``spike_size`` is what one spike adds to each neuron's "count", which makes count models blind to the
    unit. ``rates`` are the curves' means, if those are at hand.
    """

    def __init__(
        self,
        moments: Moments,
        curves: CurveEstimator,
        spike_size: Floats | float = 1.0,
        rates: Floats | None = None,
    ) -> None:
        self.moments, self.curves, self.spike_size = moments, curves, spike_size
        self.rates = curves.means(moments) if rates is None else rates
        self.usual_seconds = float(ratio(moments.exposure.sum(), moments.n_rows.sum())) or 1.0
        # Learned curves may be in any unit, so their floor is a share of their mean, and not a rate in Hz.
        self.floor = (
            np.maximum(1e-6 * moments.grand_mean, 1e-100) if curves.automatic else RATE_FLOOR * spike_size
        )

    def candidates(self, noise: str, pooled: bool) -> list[tuple[str, MatrixForm]]:
        """The named models that ``noise`` stands for. Without ``pooled``, there is at most one."""
        if noise != "auto":
            return [] if noise == "correlated" else [(noise, getattr(self, noise)())]
        own_fano, typical_fano, _ = self.fano_factors()
        if not pooled:  # so few rows can't show that a neuron is steadier than Poisson
            return [("poisson", self.poisson(np.maximum(own_fano, self.spike_size)))]
        # Under a shared gain even an untuned neuron counts, since it shows the gain. So a nearly silent one,
        # whose mean rate is hardly known, is discounted.
        discount, rates = (
            1 / np.clip(4 * self.moments.reliability, 1e-9, 1),
            np.maximum(self.rates, self.floor),
        )
        return [
            ("poisson", self.poisson(own_fano)),
            ("negative_binomial", self.negative_binomial()),
            ("gaussian", self.gaussian()),
            ("shared_gain", matrix_form.shared_gain(rates, discount * own_fano)),
            # A gain that varies much makes busy neurons look bursty, though given the gain they are not.
            ("shared_gain", matrix_form.shared_gain(rates, discount * typical_fano)),
        ]

    def poisson(self, fano: Floats | None = None) -> MatrixForm:
        rates = np.maximum(self.rates, self.floor)
        return matrix_form.poisson(rates, self.spike_size if fano is None else fano)

    def negative_binomial(self) -> MatrixForm:
        """With the shape that explains each neuron's variance beyond Poisson."""
        moments, rates = self.moments, np.maximum(self.rates, self.floor)
        excess = moments.noise_variance - self.spike_size * moments.grand_mean
        mean_square = ratio(over_points(moments.exposure * rates**2), over_points(moments.exposure))
        dispersion = np.clip(ratio(excess, mean_square * self.usual_seconds), 1e-9, 10)
        return matrix_form.negative_binomial(rates, 1 / dispersion, self.usual_seconds, self.spike_size)

    def gaussian(self) -> MatrixForm:
        moments, overall = self.moments, self.moments.overall_variance
        variance = self.curves.variances(moments, self.rates)
        if not isinstance(self.curves, FixedShrinkage):
            # Counts come in steps, which a Gaussian much narrower than a step would take for outliers.
            variance = variance + (self.spike_size / 2) ** 2 / self.usual_seconds
        if self.curves.automatic:
            variance = variance / np.maximum(moments.reliability, 1e-9) ** 2
        variance = np.where(
            overall > 0, np.maximum(variance, 1e-9 * overall), np.inf
        )  # a constant says nothing
        return matrix_form.gaussian(self.rates, np.minimum(variance, 1e300), moments.shift[..., 0])

    def fano_factors(self) -> tuple[Floats, Floats, bool]:
        """Variance over mean: each neuron's own, the typical one, and whether all are about Poisson's 1.

        Dividing a log-likelihood by it discounts a bursty neuron. A neuron's own differs from the typical one
        only as far as chance can't explain, and that of a constant neuron is huge, so that it is ignored.
        """
        measured = ratio(self.moments.noise_variance, self.moments.grand_mean * self.spike_size)
        varies = measured > 0
        logs, n = np.log(np.where(varies, measured, 1)), max(int(np.count_nonzero(varies)), 1)
        typical = logs.sum() / n
        spread = ((logs - typical) ** 2 * varies).sum() / n
        by_chance = 2 / max(self.moments.degrees_of_freedom.mean(), 1)  # the variance of a log variance
        real = max(spread - by_chance, 0)
        own = typical + (logs - typical) * (real / (real + by_chance) if n > 3 else 1)
        is_near_one = abs(typical) < _FANO_SLACK + by_chance + 3 * np.sqrt(by_chance / n)
        are_alike = spread < _FANO_SLACK**2 + by_chance * (1.5 + 5 / np.sqrt(n))
        own_fano, typical_fano = (
            np.where(varies, np.exp(each) * self.spike_size, 1e100) for each in (own, typical)
        )
        return own_fano, typical_fano, bool(varies.any() and is_near_one and are_alike)
