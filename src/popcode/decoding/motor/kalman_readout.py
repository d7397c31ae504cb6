"""From the Kalman filter's state to a calibrated estimate, learned on held-out bins."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...core.activity import Activity
from ...core.checks import Floats, Indices
from ...dynamics.kalman import StateSpaceModel, estimate_states, join_states
from ...kernels.kalman import apply_gain
from .experience import Experience
from .spread import fit_variance, widening
from .training import TrainingSet

CALIBRATION_BINS = 1_000  # from each block of the training data: plenty for a few weights
WARM_UP = 50  # bins around a block, so that the filter has settled as it will have in use
PRIOR_BINS = 50  # a ridge penalty, worth this many bins, on any change to the filter's output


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
    def fit(
        cls, states: Floats, covariances: Floats, y: Floats, earlier: Self | None = None, share: float = 1.0
    ) -> Self:
        """Ridge regression of what the filter leaves of ``y``, (bins, dims), and then the spread.

        From an ``earlier`` readout, it goes only as far as these bins' ``share`` of all bins warrants.
        """
        dims = y.shape[1]
        sizes = np.column_stack([states[:, dims], np.linalg.norm(states[:, :dims], axis=1)])
        weights = (
            np.column_stack([earlier.offset, earlier.gain]) if earlier else np.tile(np.eye(4)[1], (dims, 1))
        )
        for k, (m, truth) in enumerate(zip(states.T, y.T, strict=False)):
            design = np.column_stack([np.ones(len(y)), m, m[:, None] * sizes])
            left = truth - design @ weights[k]
            penalty = (PRIOR_BINS * np.mean(left**2) + 1e-9) * np.eye(4)
            weights[k] += np.linalg.solve(design.T @ design / share + penalty, design.T @ left)
        sizes = np.vstack([sizes, earlier.limits]) if earlier else sizes
        limits = np.array([sizes.min(axis=0), sizes.max(axis=0)])
        readout = cls(weights[:, 0].copy(), weights[:, 1:].copy(), np.ones((dims, 3)), limits)
        errors = y - readout.mean(states)
        spread = readout._calibrated(states, covariances, errors).spread
        if earlier is None:
            return replace(readout, spread=spread)
        readout = replace(readout, spread=share * spread + (1 - share) * earlier.spread)
        return replace(
            readout, spread=readout.spread * readout._widening(states, covariances, errors) ** share
        )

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
        """With the spread that fits the squared errors, scaled so that the ellipses cover 90%."""
        terms, dims = self._spread_terms(states, covariances), errors.shape[1]
        spread = np.array(
            [fit_variance(terms, errors[:, k] ** 2 / covariances[:, k, k]) for k in range(dims)]
        )
        return replace(
            self, spread=spread * replace(self, spread=spread)._widening(states, covariances, errors)
        )

    def _widening(self, states: Floats, covariances: Floats, errors: Floats) -> float:
        solved = np.linalg.solve(self.covariance(states, covariances), errors[:, :, None])[:, :, 0]
        return widening(np.einsum("tk,tk->t", errors, solved), errors.shape[1])


def held_out_bins(
    training: TrainingSet, most: int, smooth: bool = False
) -> Iterator[tuple[int, Activity, np.ndarray, Indices, int]]:
    """The ``most`` first bins of each block, with those around them that a filter needs to settle.

    Gives the block's fold, the activity, where runs start in it, its known rows, and the number of its first.
    """
    bins = training.bins()
    for fold, start, stop in training.blocks:
        rows = bins.known_rows(start, min(stop, start + most))
        first, last = bins.shifted(rows[[0, -1]], np.array([-WARM_UP, WARM_UP * smooth])).diagonal()
        yield (
            fold,
            bins.activity.load(first, last + 1),
            training.borders[first : last + 1],
            rows - first,
            first,
        )


def fit_readout(
    training: TrainingSet,
    models: list[StateSpaceModel],
    past: Experience,
    earlier: SpeedReadout | None,
    smooth: bool,
) -> SpeedReadout:
    """Fit on the start of each block of bins, decoded by the model that lacks that block's fold."""
    parts, center, scale = [], past.center, past.scale
    for fold, activity, starts, rows, first in held_out_bins(training, CALIBRATION_BINS, smooth):
        chunks = estimate_states(models[fold], activity, starts, len(starts), len(center) + 1, smooth)
        means, covariances = join_states(chunks)
        parts.append((means[rows], covariances[rows], (training.y[first + rows] - center) / scale))
    states, covariances, y = map(np.concatenate, zip(*parts, strict=True))
    if earlier is None:
        return SpeedReadout.fit(states, covariances, y).rescaled(center, scale)
    earlier = earlier.rescaled(-center / scale, 1 / scale)
    return SpeedReadout.fit(states, covariances, y, earlier, past.share_of(training)).rescaled(center, scale)
