"""Noise that neurons share. One eigendecomposition gives every shrunk and low-rank covariance."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ...core.checks import Floats
from ...core.readout import Readout, SharedCovariance
from ...encoding import likelihoods
from .curves import Curves
from .moments import Moments, over_points, ratio
from .sums import Frame, Sums
from .training import Sample

_RANK = 10
_MOST_DIRECTIONS = 1024  # with more, only the strongest are found
_STRONGEST = 200
_DIAGONAL_SHARES = (0.05, 0.3, 0.7)


@dataclass(frozen=True)
class Spectrum:
    """A feature's means and sds, with the eigenvectors and rising eigenvalues of its noise correlation."""

    feature: str
    means: Floats
    sd: Floats
    directions: Floats
    sizes: Floats
    rest: float  # the mean eigenvalue along the directions that are left out
    n_rows: float

    def is_independent(self) -> bool:
        """Whether the squared correlations sum to what chance gives (Schott's test), with none far above."""
        n, n_rows = self.sizes.sum() + self.rest * self._n_left_out, self.n_rows
        squares = (self.sizes**2).sum() + self.rest**2 * self._n_left_out
        edge = (1 + np.sqrt(n / n_rows)) ** 2  # Marchenko and Pastur's
        return bool(squares - n < n * (n + 8) / n_rows + 0.01 * n and self.sizes.max(initial=0) < 1.15 * edge)

    @property
    def _n_left_out(self) -> int:
        return len(self.sd) - len(self.sizes)

    def variants(self) -> list[Readout]:
        return [self.low_rank(), *map(self.shrunk, _DIAGONAL_SHARES)]

    def shrunk(self, share: float) -> Readout:
        """The covariance moved by ``share`` toward its diagonal."""
        return self._readout((1 - share) * self.sizes + share, (1 - share) * self.rest + share)

    def low_rank(self) -> Readout:
        """The strongest few directions, with the same noise along all others."""
        weak = max(len(self.sizes) - min(_RANK, len(self.sd) // 4), 0)
        others = self.sizes[:weak].sum() + self.rest * self._n_left_out
        rest = max(others / (weak + self._n_left_out), _DIAGONAL_SHARES[0])
        return self._readout(np.r_[np.full(weak, rest), np.maximum(self.sizes[weak:], rest)], rest)

    def _readout(self, sizes: Floats, rest: float) -> Readout:
        rest = rest if self._n_left_out else np.inf
        shared = SharedCovariance.from_spectrum(
            self.feature, self.means, self.sd, self.directions, sizes, rest
        )
        return likelihoods.correlated(shared)


def noise_spectrum(
    sums: Sums, sample: Sample, frame: Frame, curves: Curves, of_rates: Moments, rates: Floats
) -> Spectrum:
    """The spectrum of the residuals about the tuning curves: from the scatter if there is one."""
    moments = sums.moments(frame, "root") if frame.shared == "root" else of_rates
    means = curves.means(moments) if frame.shared == "root" else rates
    variance, rows = moments.variance_about(means), over_points(moments.rows)
    if curves.automatic:
        variance = (rows * variance + 2 * moments.overall_variance) / (rows + 2)
    scale = ratio(1, np.sqrt(variance[:, 0]))
    rest, n_rows = 0.0, float(rows.max())
    if sums.scatter is None:
        residuals = _residuals(sample, frame, means) * scale
        sizes, directions = _principal_axes(residuals)
        rest = max((residuals**2).sum() - sizes.sum(), 0) / max(len(scale) - len(sizes), 1)
        n_rows = len(residuals)
    else:
        offset = means - moments.shift
        cross = (moments.first - offset * moments.seconds / 2) @ offset.T
        sizes, directions = np.linalg.eigh(
            (sums.scatter - cross - cross.T) * np.outer(scale, scale / rows[0])
        )
    if curves.automatic:
        scale = scale * of_rates.trust[:, 0]
    return Spectrum(
        str(frame.shared),
        means,
        1 / np.maximum(scale, 1e-100),
        directions,
        np.maximum(sizes, 0),
        rest,
        n_rows,
    )


def _residuals(sample: Sample, frame: Frame, means: Floats) -> Floats:
    """The sample's residuals, scaled so that their products sum to a covariance. Missing ones are zero."""
    rows = sample.rows
    residuals = frame.shared_feature(sample.rates) - means.T[rows.point]
    seen = ~np.isnan(residuals)
    weights = np.sqrt(rows.weight * rows.seconds)[:, None] * ratio(1, np.sqrt(rows.weight @ seen))
    return np.where(seen, residuals, 0) * weights


def _principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of ``rows.T @ rows``, through the smaller of its two products."""
    if min(rows.shape) > _MOST_DIRECTIONS:
        _, values, directions = randomized_svd(rows, _STRONGEST, n_iter=1, random_state=0)
        return values[::-1] ** 2, directions[::-1].T
    if len(rows) >= rows.shape[1]:
        return np.linalg.eigh(rows.T @ rows)
    sizes, mixtures = np.linalg.eigh(rows @ rows.T)
    real = sizes > 1e-9
    return sizes[real], rows.T @ (mixtures[:, real] / np.sqrt(sizes[real]))
