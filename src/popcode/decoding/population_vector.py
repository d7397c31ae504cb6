"""The population vector."""

from functools import partial
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices, check_number
from ..core.grids import Axis, Circle
from ..core.projection import Projection
from .motor.base import MotorDecoder, MotorStream
from .motor.bins import Bins, add, by_piece
from .motor.experience import Experience
from .motor.regression import NeuronRegression
from .motor.training import TrainingSet
from .targets import check_targets


class PopulationVectorDecoder(MotorDecoder):
    """Each neuron votes for its preferred direction with its activity above baseline.

    ``y = center + gain * Σ_i w_i (x_i - baseline_i) preferred_i`` (Georgopoulos, Schwartz & Kettner 1986).
    Cosine tuning is fitted to each neuron alone. Its weight ``w_i`` is its depth of modulation over its
    variance, so untuned neurons and units of measure don't matter. Nothing corrects for unevenly spread
    preferred directions: `LinearDecoder` does. Where neurons are NaN, the other votes are scaled up.

    Parameters
    ----------
    period : float, optional
        One full turn, such as 360, if ``y`` holds angles. Estimates then lie in [0, period), and ``score``
        wraps errors. Without it, ``y`` is a vector such as a velocity.
    half_life : float, optional
        The bins of later ``partial_fit`` calls after which a bin counts half. By default, none is forgotten.
    robust : bool
        Leave artifacts, lost tracking and absent units out of the fit, as ``left_out_`` then tells.

    Attributes
    ----------
    preferred_ : (neurons, dims) array
        Unit vectors; (cos, sin) for angles. Zero for a neuron that never varied.
    baseline_, depth_ : (neurons,) arrays
        Activity at ``center_``, and its rise for a unit step in the preferred direction.
    weights_ : (neurons,) array
        ``gain * w_i``, with the one gain that gives the least squared error.
    center_ : (dims,) array
        The mean of ``y``, or zero for angles.

    Examples
    --------
    >>> angles = np.arange(0, 360, 45)
    >>> rates = 10 + 8 * np.cos(np.deg2rad(angles[:, None] - [0, 90, 180, 270]))
    >>> PopulationVectorDecoder(period=360).fit(rates, angles).predict([[14, 14, 6, 6]]).round()
    array([45.])
    """

    def __init__(
        self, period: float | None = None, *, half_life: float | None = None, robust: bool = True
    ) -> None:
        self.period = period
        self.half_life = half_life
        self.robust = robust

    def _fit(self, training: TrainingSet, past: Experience | None) -> None:
        y = training.y if self.period is None else self._unit_vectors(training)
        if past and len(past.center) != y.shape[1]:
            self._refuse_change("period")
        past = past or Experience.start(training, y)
        y, regression = y - past.center, training.sum(by_piece(_regress), y - past.center)
        if past.sums:
            regression = add(regression, past.sums[0])
        slopes, intercepts = regression.solve(ridge=1e-9)
        shift = regression.gram[-1, :-1] / regression.gram[-1, -1] if self.period is None else -past.center
        spread = regression.squares - regression.cross[-1] ** 2 / np.maximum(regression.counts, 1e-300)
        varies = spread > 1e-12 * regression.squares

        self.center_, self.baseline_ = past.center + shift, past.mean + intercepts + slopes @ shift
        self.depth_ = np.linalg.norm(slopes, axis=1)
        self.preferred_ = slopes / np.where(self.depth_ > 0, self.depth_, 1)[:, None]
        self.weights_ = self.depth_ * regression.counts / np.where(varies, spread, np.inf)
        votes = np.array(training.sum(by_piece(partial(_vote, self._projection())), y - shift))
        agreement, size = votes = votes + past.sums[1] if past.sums else votes
        self.weights_ *= abs(agreement) / (size or 1)
        self.experience_ = past.after(training, (regression, votes))

    def stream(self) -> "VectorStream":
        return VectorStream(self)

    def _has_memory(self) -> bool:
        return False

    def _unit_vectors(self, training: TrainingSet) -> Floats:
        period = check_number("period", self.period, 0, above=True)
        if training.y.shape[1] != 1:
            raise ValueError(f"With a period, y must hold one angle a row, but has {training.y.shape[1]}.")
        check_targets(Circle(period), training.known_part(training.y))
        phase = 2 * np.pi / period * training.y
        return np.hstack([np.cos(phase), np.sin(phase)])

    def _projection(self) -> Projection:
        votes = self.weights_ * self.preferred_.T
        return Projection(self.baseline_, votes, partial(_scale_up, votes, self.weights_ * self.depth_))

    def _axis(self) -> Axis:
        return super()._axis() if self.period is None else Circle(self.period)


def _regress(bins: Bins, rows: Indices) -> NeuronRegression:
    return NeuronRegression.of(bins.targets(rows), *bins.centered(rows))


def _vote(project: Projection, bins: Bins, rows: Indices) -> tuple[float, float]:
    """The two sums whose ratio is the least-squares gain."""
    votes = project(bins.read(rows))[0]
    return float(np.vdot(votes, bins.targets(rows))), float(np.vdot(votes, votes))


def _scale_up(votes: Floats, influence: Floats, missing: np.ndarray) -> Floats:
    """The votes, scaled up by the share of all neurons' influence that the missing ones had."""
    return votes * (influence.sum() / (influence[~missing].sum() or np.inf))


class VectorStream(MotorStream):
    """The population vector has no memory."""

    def __init__(self, decoder: PopulationVectorDecoder) -> None:
        super().__init__(decoder)
        self.project, self.center, self.period = decoder._projection(), decoder.center_, decoder.period

    def reset(self) -> None:
        """There is nothing to forget."""

    def _decode(self, X: Any, starts: np.ndarray) -> Floats:
        vectors = self.project(X)[0] + self.center
        if self.period is None:
            return vectors
        turns = np.arctan2(vectors[:, 1:], vectors[:, :1]) / (2 * np.pi)
        return (turns + 1) % 1 * self.period
