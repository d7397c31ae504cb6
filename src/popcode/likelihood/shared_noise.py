"""Noise that neurons share. One eigendecomposition gives every shrunk and low-rank covariance."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ..core.checks import Floats
from . import matrix_form
from .matrix_form import MatrixForm
from .shrinkage import CurveEstimator, FixedShrinkage
from .statistics import Moments, over_points, ratio, root
from .training import Sample

_RANK = 10  # of the low-rank candidate: shared variability in cortex has about this many dimensions or fewer
_SHRINKAGES = (0.05, 0.3, 0.7)  # of the other candidates, toward the diagonal
_MOST_DIRECTIONS = 1024  # with more, only the strongest are found
_STRONGEST = 200


class NoiseCorrelation:
    """The correlation of a feature's residuals about the tuning curves, as its eigenvectors.

    Attributes
    ----------
    directions, variances : (neurons, k) and (k,) arrays
        The eigenvectors and their rising eigenvalues.
    rest : float
        The mean eigenvalue along the ``n_left_out`` other directions.
    """

    def __init__(
        self,
        feature: str,
        statistics: dict[str, Moments],
        curves: CurveEstimator,
        means: Floats,
        sample: Sample | None,
    ) -> None:
        """From the scatter if there is one, or from the ``sample``, whose rates count from the origin."""
        moments = statistics[feature]
        n_rows = over_points(moments.n_rows)
        variance = ratio(over_points(moments.squares_about(means)), n_rows)
        if curves.automatic:
            variance = (n_rows * variance + 2 * moments.overall_variance) / (n_rows + 2)
        per_sd = ratio(1, np.sqrt(variance[:, 0]))
        self.feature, self.means, self.rest, self.n_rows = feature, means, 0.0, float(n_rows.max())
        # Where no cross-validation says how far to shrink, the diagonal is worth this many rows.
        prior_rows = curves.prior_rows if isinstance(curves, FixedShrinkage) else len(means)
        self.default_shrinkage = max(prior_rows / (prior_rows + self.n_rows), 1e-9)
        if moments.scatter is not None:
            offset = means - moments.shift
            cross = (moments.first - offset * moments.exposure / 2) @ offset.T
            correlation = (moments.scatter - cross - cross.T) * np.outer(per_sd, per_sd / n_rows[0])
            variances, self.directions = np.linalg.eigh(correlation)
        else:
            assert sample is not None
            residuals = _residuals(sample, feature, means, per_sd)
            variances, self.directions = _principal_axes(residuals)
            self.rest = max(np.vdot(residuals, residuals) - variances.sum(), 0) / max(
                len(means) - len(variances), 1
            )
            self.n_rows = len(residuals)
        if curves.automatic:
            per_sd = per_sd * statistics["rate"].reliability[:, 0]
        self.sd, self.variances = 1 / np.maximum(per_sd, 1e-100), np.maximum(variances, 0)
        self.n_left_out, self.root_per_rate = len(means) - len(variances), None
        if feature == "root":
            slope = np.sqrt(ratio(moments.noise_variance, statistics["rate"].noise_variance))[:, 0]
            self.root_per_rate = np.where(slope > 0, slope, 1)

    def is_chance(self) -> bool:
        """Whether the squared correlations sum to what chance gives (Schott's test), with none far above."""
        n = self.variances.sum() + self.rest * self.n_left_out
        squares = (self.variances**2).sum() + self.rest**2 * self.n_left_out
        largest_by_chance = (1 + np.sqrt(n / self.n_rows)) ** 2  # Marchenko and Pastur's edge
        is_small = squares - n < n * (n + 8) / self.n_rows + 0.01 * n
        return bool(is_small and self.variances.max(initial=0) < 1.15 * largest_by_chance)

    def candidates(self, pooled: bool) -> list[MatrixForm]:
        """Gaussian models with this correlation at a low rank and at several shrinkages, or just one."""
        spectra = [
            ((1 - share) * self.variances + share, (1 - share) * self.rest + share)
            for share in (_SHRINKAGES if pooled else [self.default_shrinkage])
        ]
        if pooled:  # the strongest few directions, with the same noise along all others
            n_weak = max(len(self.variances) - min(_RANK, len(self.sd) // 4), 0)
            others = self.variances[:n_weak].sum() + self.rest * self.n_left_out
            rest = max(others / (n_weak + self.n_left_out), _SHRINKAGES[0])
            spectra.insert(0, (np.r_[np.full(n_weak, rest), np.maximum(self.variances[n_weak:], rest)], rest))
        return [
            matrix_form.correlated(
                self.feature,
                self.means,
                self.sd,
                self.directions,
                variances,
                rest if self.n_left_out else np.inf,
                self.root_per_rate,
            )
            for variances, rest in spectra
        ]


def _residuals(sample: Sample, feature: str, means: Floats, per_sd: Floats) -> Floats:
    """The sample's residuals, scaled so that their products sum to a correlation. Missing ones are zero."""
    rows = sample.rows
    residuals = (root(sample.rates) if feature == "root" else sample.rates) - means.T[rows.point]
    n_seen = rows.weight.sum()
    if (is_missing := np.isnan(residuals)).any():
        residuals[is_missing], n_seen = 0, rows.weight @ ~is_missing
    residuals *= np.sqrt(rows.weight * rows.seconds)[:, None]
    residuals *= ratio(per_sd, np.sqrt(n_seen))
    return residuals


def _principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of ``rows.T @ rows``, through the smaller of its two products."""
    if min(rows.shape) > _MOST_DIRECTIONS:
        _, values, directions = randomized_svd(rows, _STRONGEST, n_iter=1, random_state=0)
        return values[::-1] ** 2, directions[::-1].T
    if len(rows) >= rows.shape[1]:
        return np.linalg.eigh(rows.T @ rows)
    values, mixtures = np.linalg.eigh(rows @ rows.T)
    real = values > 1e-9
    return values[real], ((mixtures[:, real] / np.sqrt(values[real])).T @ rows).T
