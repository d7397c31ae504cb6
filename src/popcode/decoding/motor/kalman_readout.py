"""From the Kalman filter's state to a calibrated estimate, learned on held-out bins."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import chdtri

from ...core.checks import Floats
from ...dynamics.kalman import StateSpaceModel, estimate_states, join_states
from ...kernels.kalman import apply_gain
from .training import TrainingSet

CALIBRATION_BINS = 1_000  # from each block of the training data: plenty for a few weights
WARM_UP = 50  # bins around a block, so that the filter has settled as it will have in use
PRIOR_BINS = 50  # a ridge penalty, worth this many bins, on any change to the filter's output
LEVEL = 0.9  # of the regions whose coverage is made exact


@dataclass(frozen=True, eq=False, repr=False)
class SpeedReadout:
    """Scales the filter's movement ``m`` by a gain that depends on the decoded speed.

    A linear filter shrinks fast and slow movements alike, so it jitters at rest and falls short at speed.
    For each dimension, ``y = offset + m * max(0, gain @ [1, speed, |m|])``. The filter's variance is
    scaled by ``spread @ [1, speed², E|m|²]``. States are (bins, dims + 1 or more): ``m``, then the speed.
    """

    offset: Floats  # (dims,)
    gain: Floats  # (dims, 3)
    spread: Floats  # (dims, 3)
    limits: Floats  # (2, 2): the lowest, then the highest, speed and |m| that the gain was learned on

    @classmethod
    def fit(cls, states: Floats, covariances: Floats, y: Floats) -> Self:
        """Ridge regression of what the filter leaves of ``y``, (bins, dims), and then the spread."""
        dims = y.shape[1]
        sizes = np.column_stack([states[:, dims], np.linalg.norm(states[:, :dims], axis=1)])
        weights = np.empty((dims, 4))
        for k, (m, truth) in enumerate(zip(states.T, y.T, strict=False)):
            design = np.column_stack([np.ones(len(y)), m, m[:, None] * sizes])
            penalty = (PRIOR_BINS * np.mean((truth - m) ** 2) + 1e-9) * np.eye(4)
            weights[k] = np.linalg.solve(design.T @ design + penalty, design.T @ (truth - m)) + np.eye(4)[1]
        limits = np.array([sizes.min(axis=0), sizes.max(axis=0)])
        readout = cls(weights[:, 0].copy(), weights[:, 1:].copy(), np.ones((dims, 3)), limits)
        return readout._calibrated(states, covariances, y - readout.mean(states))

    def mean(self, states: Floats) -> Floats:
        estimates = np.empty((len(states), len(self.offset)))
        apply_gain(states, self.offset, self.gain, self.limits, estimates)
        return estimates

    def covariance(self, states: Floats, covariances: Floats) -> Floats:
        dims = len(self.offset)
        factors = np.sqrt(self._spread_terms(states, covariances) @ self.spread.T)
        return covariances[:, :dims, :dims] * factors[:, :, None] * factors[:, None, :]

    def rescaled(self, center: Floats, scale: Floats) -> Self:
        """The readout of ``center + scale * y``."""
        scale = scale[:, None]
        offset = center + scale[:, 0] * self.offset
        return replace(self, offset=offset, gain=scale * self.gain, spread=scale**2 * self.spread)

    def _spread_terms(self, states: Floats, covariances: Floats) -> Floats:
        dims = len(self.offset)
        squares = states[:, : dims + 1] ** 2 + np.einsum("tkk->tk", covariances)
        speed = states[:, dims] - self.limits[0, 0]
        return np.column_stack([np.ones(len(states)), speed.clip(0) ** 2, squares[:, :dims].sum(axis=1)])

    def _calibrated(self, states: Floats, covariances: Floats, errors: Floats) -> Self:
        """With the spread that fits the squared errors, scaled so that the ellipses cover their `LEVEL`."""
        terms, dims = self._spread_terms(states, covariances), errors.shape[1]
        spread = np.empty((dims, 3))
        for k in range(dims):
            ratio = errors[:, k] ** 2 / covariances[:, k, k] + 1e-12
            spread[k] = ratio.mean(), 0, 0
            for _ in range(3):  # reweighted least squares, since a squared error's noise grows with its mean
                expected = terms @ spread[k]
                spread[k] = nnls(terms / expected[:, None], ratio / expected)[0]
                spread[k, 0] = max(spread[k, 0], 0.02 * ratio.mean())
        covariance = replace(self, spread=spread).covariance(states, covariances)
        distances = np.einsum("tk,tk->t", errors, np.linalg.solve(covariance, errors[:, :, None])[:, :, 0])
        return replace(
            self, spread=spread * max(np.quantile(distances, LEVEL) / chdtri(dims, 1 - LEVEL), 1e-6)
        )


def fit_readout(
    training: TrainingSet, models: list[StateSpaceModel], y: Floats, smooth: bool
) -> SpeedReadout:
    """Fit on the start of each block of bins, decoded by the model that lacks that block's fold."""
    parts, bins = [], training.bins()
    for fold, start, stop in training.blocks:
        rows = bins.known_rows(start, min(stop, start + CALIBRATION_BINS))
        first, last = bins.shifted(rows[[0, -1]], np.array([-WARM_UP, WARM_UP * smooth])).diagonal()
        activity, starts = bins.activity.load(first, last + 1), training.borders[first : last + 1]
        chunks = estimate_states(models[fold], activity, starts, len(starts), y.shape[1] + 1, smooth)
        means, covariances = join_states(chunks)
        parts.append((means[rows - first], covariances[rows - first], y[rows]))
    return SpeedReadout.fit(*map(np.concatenate, zip(*parts, strict=True)))
