"""The built-in log-likelihoods, multiplied out so that one matrix product scores all rows at all points.

For a count x = T r with the mean m = T f(s), the Poisson log-likelihood of `popcode.core.naive_bayes` is

    x log m - m - log x!  =  T r · log f(s)  +  T · (-f(s))  +  terms without s

That is a feature of the activity times a weight that depends on the point, twice. The terms without s cancel
in Bayes' rule. The other noise models take the same form with a few more features, and so does any weighted
sum of them.

Throughout, ``rates`` are tuning curves in Hz, (neurons, points), and a variance is that of a one-second
count. The models of independent neurons broadcast over leading axes.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..core.activity import infinite_activity
from ..core.checks import Floats
from ..core.parallel import on_a_cache_line, tile_rows
from ..kernels.likelihood import make_features, multiply_sparse, score_narrow
from . import missing

RATE_FLOOR = 1e-4  # Hz: a count model raises rates to this, so that one stray spike rules no point out

_FEW_POINTS = 8  # up to here, `score_narrow` beats BLAS
_SPARSE_SHARE = 0.33  # below this share of non-zero counts, `multiply_sparse` does


def negative_activity(lowest: float) -> ValueError:
    return ValueError(
        f"Negative values in data: X holds {lowest:g}, but this noise model describes spike counts. For "
        'z-scored or baseline-subtracted activity, use noise="auto" or "gaussian", or set '
        "counts_only = False in your own noise class."
    )


@dataclass(frozen=True)
class SharedGain:
    """A term that is conditioned on the population's total count, and so changes when a neuron is missing.

    ``shares`` (neurons, points) sum to 1 over neurons, and ``scale`` (neurons,) weighs their counts.
    """

    shares: Floats
    scale: Floats


@dataclass(frozen=True)
class SharedCovariance:
    """A Gaussian term on ``feature`` ("rate" or "root") whose neurons covary.

    Its precision matrix is ``diag(diagonal) - factor @ factor.T``, and ``means`` is (neurons, points). For
    roots, ``root_per_rate`` is the sd of each neuron's root over that of its rate.
    """

    feature: str
    means: Floats
    diagonal: Floats
    factor: Floats
    root_per_rate: Floats | None = None

    @cached_property
    def weights(self) -> dict[str, Floats]:
        """``-T (z - mean)ᵀ precision (z - mean) / 2`` multiplied out, for the feature z."""
        center = self.means.mean(axis=1, keepdims=True)
        offsets = self.means - center
        slope = self.diagonal[:, None] * offsets - self.factor @ (self.factor.T @ offsets)
        return {self.feature: slope, "exposure": -slope * (self.means + center) / 2}


@dataclass(frozen=True)
class MatrixForm:
    """A log-likelihood over points, up to a term that is the same for them all.

    For rates r in Hz above each neuron's ``origin``, in a window of T seconds, it is the sum over neurons of

        T r · rate  +  T √r · root  +  T (r - center)² · square  +  T · exposure  +  constant

    ``weights`` holds those of the five that are needed, each as (neurons, points). ``gains`` and
    ``covariances`` name the parts of them that tie neurons together, which matters only if some are missing.
    """

    weights: dict[str, Floats]
    center: Floats | None = None
    origin: Floats | None = None
    gains: list[SharedGain] = field(default_factory=list)
    covariances: list[SharedCovariance] = field(default_factory=list)

    def log_likelihood(self, x: Floats, seconds: Floats, in_hz: bool, counts_only: bool = False) -> Floats:
        """(rows, points), for (rows, neurons) counts or rates. A neuron that is NaN is left out exactly."""
        out = np.empty((len(x), self._packed[0].shape[1]))
        if not self._fill(x, seconds, in_hz, counts_only, out):
            self._fill_around_gaps(x, seconds, in_hz, counts_only, out)
        return out

    def features(self, rates: Floats, seconds: Floats) -> dict[str, Floats]:
        """What each of ``weights`` multiplies, for (rows, neurons) rates. `make_features` in NumPy."""
        _, origin, center = self._packed
        time, above = seconds[:, None], rates - origin
        return {
            "rate": time * above,
            "root": time * np.sqrt(np.maximum(above, 0)),
            "square": time * (above - center) ** 2,
            "exposure": time,
            "constant": np.ones((1, 1)),
        }

    @cached_property
    def _packed(self) -> tuple[Floats, Floats, Floats]:
        """The (features, points) matrix, with each neuron's origin and center."""
        zeros = np.zeros(self.weights["exposure"].shape)
        per_neuron = [self.weights[name] for name in ("root", "square") if name in self.weights]
        summed = [self.weights.get(name, zeros).sum(axis=0) for name in ("exposure", "constant")]
        matrix = np.vstack([self.weights.get("rate", zeros), *per_neuron, *summed])
        origin, center = (zeros[:, 0] + (0 if each is None else each) for each in (self.origin, self.center))
        packed = on_a_cache_line(matrix.T).T if matrix.shape[1] <= _FEW_POINTS else on_a_cache_line(matrix)
        return packed, origin, center

    @cached_property
    def _above_origin(self) -> "MatrixForm":
        return replace(self, origin=None) if np.any(self.origin) else self

    def _fill(self, x: Floats, seconds: Floats, in_hz: bool, counts_only: bool, out: Floats) -> bool:
        """``out = features @ matrix``, a tile at a time. False if a value is NaN or out of range."""
        matrix, origin, center = self._packed
        lowest = 0.0 if counts_only else -sys.float_info.max
        recipe = origin, center, lowest, "root" in self.weights, "square" in self.weights
        if matrix.shape[1] <= _FEW_POINTS:
            room = np.empty((8 * (1 + 128 // len(matrix)), len(matrix)))
            return score_narrow(x, seconds, in_hz, recipe, matrix.T, room, out)
        step = max(tile_rows(len(matrix)), 256)  # BLAS wants 256 rows for its speed
        room = np.empty((min(step, len(x)), len(matrix)))
        for start in range(0, len(x), step):
            rows, features = slice(start, start + step), room[: len(x) - start]
            if (n_active := make_features(x[rows], seconds[rows], in_hz, recipe, features)) < 0:
                return False
            if n_active < _SPARSE_SHARE * len(features) * x.shape[1] or len(features) < 4:
                multiply_sparse(features, matrix, np.empty(len(matrix) + 4, dtype=np.uint32), out[rows])
            else:
                np.matmul(features, matrix, out=out[rows])
        return True

    def _fill_around_gaps(
        self, x: Floats, seconds: Floats, in_hz: bool, counts_only: bool, out: Floats
    ) -> None:
        """Score rows with a stand-in for each NaN, and then take the stand-ins' part out again."""
        _, origin, center = self._packed
        gaps, rates = np.isnan(x), x * (1 if in_hz else 1 / seconds[:, None])
        rates -= origin
        np.copyto(rates, center, where=gaps)  # a value far from it would leave no digits once taken out
        if not self._above_origin._fill(rates, seconds, True, counts_only, out):
            raise negative_activity(np.nanmin(x)) if np.isfinite(rates).all() else infinite_activity()
        missing.leave_out(self, out, rates, gaps, seconds)


def poisson(rates: Floats, fano: Floats | float = 1.0) -> MatrixForm:
    """``(x log m - m) / fano``, for a count x with the mean m."""
    return MatrixForm({"rate": _relative_log(rates) / fano, "exposure": -rates / fano})


def negative_binomial(rates: Floats, shape: Floats, seconds: float, fano: Floats | float = 1.0) -> MatrixForm:
    """``(x log m - (x + shape) log(m + shape)) / fano``, for windows of ``seconds``."""
    excess = np.log1p(rates * seconds / shape)
    return MatrixForm(
        {"rate": (_relative_log(rates) - excess) / fano, "exposure": -shape / seconds * excess / fano}
    )


def shared_gain(rates: Floats, fano: Floats) -> MatrixForm:
    """Poisson counts under one unknown gain for each row: multinomial, given the population's total."""
    shares = rates / fano / (rates / fano).sum(axis=0)
    weights = {"rate": _relative_log(shares) / fano, "exposure": np.zeros_like(shares)}
    return MatrixForm(weights, gains=[SharedGain(shares, 1 / fano[:, 0])])


def gaussian(rates: Floats, variance: Floats, center: Floats) -> MatrixForm:
    """``-(T (r - rate)² / variance + log variance) / 2``, expanded around each neuron's ``center``."""
    offset = rates - center[..., None]
    slope = offset / variance
    weights = {"rate": slope, "exposure": -slope * (center[..., None] + offset / 2)}
    if variance.shape[-1] == 1:  # the square and the constant are then the same at every point
        return MatrixForm(weights)
    return MatrixForm(weights | {"square": -0.5 / variance, "constant": -0.5 * np.log(variance)}, center)


def correlated(
    feature: str,
    means: Floats,
    sd: Floats,
    directions: Floats,
    variances: Floats,
    rest: float = np.inf,
    root_per_rate: Floats | None = None,
) -> MatrixForm:
    """A multivariate Gaussian on ``feature``, given by the eigenvectors of its noise in units of ``sd``.

    The noise has ``variances`` along the orthonormal ``directions``, and ``rest`` along any others.
    """
    least = min(rest, variances.min(initial=np.inf))
    kept = variances > least * (1 + 1e-12)
    factor = directions.T[kept].T  # a copy, and a quick one if each direction lies in one piece
    factor *= np.sqrt(1 / least - 1 / variances[kept])
    factor *= 1 / sd[:, None]
    shared = SharedCovariance(feature, means, 1 / (least * sd**2), factor, root_per_rate)
    return MatrixForm(shared.weights, covariances=[shared])


def weighted_sum(forms: Sequence[MatrixForm], factors: Floats, origin: Floats | None = None) -> MatrixForm:
    """``Σ factor × log-likelihood``. The forms that have a ``center`` must agree on it."""
    weights: dict[str, Floats] = {}
    center, gains, covariances = None, [], []
    for form, factor in zip(forms, factors, strict=True):
        if not factor:
            continue
        for name, weight in form.weights.items():
            weights[name] = weights.get(name, 0) + factor * weight
        center = center if form.center is None else form.center
        gains += [replace(each, scale=factor * each.scale) for each in form.gains]
        covariances += [
            replace(each, diagonal=factor * each.diagonal, factor=factor**0.5 * each.factor)
            for each in form.covariances
        ]
    return MatrixForm(weights, center, origin, gains, covariances)


def _relative_log(rates: Floats) -> Floats:
    """log(rates), less a constant for each neuron that would only cost precision."""
    return np.log(rates / rates.max(axis=-1, keepdims=True))
