"""From training sums to a model: curves, then candidate likelihoods, then their powers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.checks import Floats, Indices
from ...core.kernel import Kernel
from ...core.parallel import run_tiles
from ...core.readout import Readout, pool
from ...core.softmax import safe_log
from ...encoding.noise import Noise
from .candidates import Models
from .curves import Curves, FixedShrinkage
from .model import Model
from .moments import Moments
from .pooling import HeldOut
from .sums import Sums
from .training import Sample, Training

_HELD_OUT_CELLS = 2**21  # rows × points that the powers are fitted on
_LEAST_HELD_OUT_ROWS = 256
_LEAST_POOLED_ROWS = 8  # fewer held-out rows can't weigh one candidate against another


def needs_counts(noise: str | Noise) -> bool:
    return noise.counts_only if isinstance(noise, Noise) else noise in ("poisson", "negative_binomial")


class Folds:
    """The training sums, whole and with each fold subtracted."""

    def __init__(self, training: Training) -> None:
        self.training, self.frame = training, training.summer.frame
        # Weights count as repeats. Weights that average below 1 must be relative, and are scaled up.
        self.scale = max(training.n_rows / training.visits.sum(), 1.0)
        self.sums = (
            training.sums if self.scale == 1 else training.sums.combine(lambda sums: sums * self.scale)
        )
        self.total = self.sums.total()
        self.rows = training.visits * self.scale
        used = np.flatnonzero(self.rows.any(axis=1)).tolist() if len(self.rows) > 1 else []
        self.used: list[int] = used if len(used) > 1 else []

    def without(self, fold: int) -> Sums:
        return self.total - self.sums.fold(fold)

    def rows_without(self, fold: int | list[int]) -> Floats:
        return self.rows.sum(axis=0) - self.rows[fold]

    def moments(self) -> list[tuple[Moments, Moments]]:
        """Each split's training and held-out moments."""
        return [
            (self.without(k).moments(self.frame), self.sums.fold(k).moments(self.frame)) for k in self.used
        ]


@dataclass(frozen=True)
class Learner:
    """Learns a model with one way of estimating curves, and one of estimating occupancy from rows.

    ``reach`` marks the points that have curves whether or not training visited them. None: no others do.
    """

    folds: Folds
    curves: Curves
    occupancy: Callable[[Floats], Floats]
    reach: np.ndarray | None
    noise: str | Noise
    calibrate: bool

    def learn(self) -> Model:
        folds = self.folds
        models = self._whole
        candidates = self._candidates(models)
        n = len(candidates)
        can_weigh = (self.calibrate or n > 1) and self._scorable.size
        powers = self._held_out(n).powers() if can_weigh else np.full(n, 1 / n)
        return self._model(
            models, candidates, powers if self.calibrate else powers / powers.sum(), folds.rows.sum(axis=0)
        )

    def learn_without(self, fold: int, powers: Floats) -> Model:
        models = self._models_without(fold)
        return self._model(models, self._candidates(models), powers, self.folds.rows_without(fold))

    def _model(
        self, models: Models, candidates: list[tuple[str, Readout]], powers: Floats, rows: Floats
    ) -> Model:
        origin = self.folds.frame.origin
        parts = (
            readout.tempered(power) for (_, readout), power in zip(candidates, powers, strict=True) if power
        )
        return Model(
            rates=models.independent.rates + origin[:, None],
            possible=self._possible(rows),
            occupancy=self.occupancy(rows),
            names=[name for name, _ in candidates],
            powers=powers,
            counts_only=needs_counts(self.noise),
            likelihood=self.noise if isinstance(self.noise, Noise) else replace(pool(parts), origin=origin),
        )

    def _possible(self, rows: Floats) -> np.ndarray:
        return rows > 0 if self.reach is None else self.reach

    @cached_property
    def _spike(self) -> Floats | float:
        needed = self.noise == "auto" or (
            self.noise == "gaussian" and not isinstance(self.curves, FixedShrinkage)
        )
        return self.folds.training.kept.spike_size(self.folds.frame) if needed else 1.0

    @cached_property
    def _whole(self) -> Models:
        return self._models(self.folds.total, lambda: self.folds.training.kept)

    @cached_property
    def _kind(self) -> str:
        # Held-out rows are too few to choose well among near equals, so the simplest stays unless refuted.
        return "poisson" if self.noise == "auto" and self._whole.pass_as_poisson() else str(self.noise)

    def _models(self, sums: Sums, sample: Callable[[], Sample]) -> Models:
        return Models(sums, sample, self.folds.frame, self.curves, self._spike)

    def _models_without(self, fold: int) -> Models:
        sample = self.folds.training.kept
        return self._models(self.folds.without(fold), lambda: sample[sample.rows.fold != fold])

    def _candidates(self, models: Models) -> list[tuple[str, Readout]]:
        if isinstance(self.noise, Noise):
            return [
                (repr(self.noise), self.noise.readout(models.independent.rates, models.independent.window))
            ]
        fixed = isinstance(self.curves, FixedShrinkage) or not self.calibrate
        wants_pool = self.noise == "auto" or not fixed
        return models.candidates(self._kind, pooled=wants_pool and self._scorable.size >= _LEAST_POOLED_ROWS)

    @cached_property
    def _log_priors(self) -> Floats:
        """The prior that is learned without each fold, (folds, points)."""
        log_priors = np.full(self.folds.rows.shape, -np.inf)
        for fold in self.folds.used:
            rows = self.folds.rows_without(fold)
            log_priors[fold] = safe_log(self.occupancy(rows) * self._possible(rows))
        return log_priors

    @cached_property
    def _scorable(self) -> Indices:
        """The sample's rows whose points can be decoded without their folds."""
        rows = self.folds.training.kept.rows
        return np.flatnonzero(np.isfinite(self._log_priors[rows.fold, rows.point]))

    def _held_out(self, n_candidates: int) -> HeldOut:
        """Scores the sample's rows, each under the candidates learned without its fold."""
        folds, n_points = self.folds, self.folds.rows.shape[1]
        sample = folds.training.kept[self._scorable]
        test = sample.thinned(max(_HELD_OUT_CELLS // n_points, _LEAST_HELD_OUT_ROWS))
        scores = np.empty((n_candidates, len(test.rates), n_points), dtype=np.float32)

        def score_fold(index: int, _stop: int) -> None:
            fold = folds.used[index]
            own = np.flatnonzero(test.rows.fold == fold)
            if not own.size:
                return
            rates, rows, out = test.rates[own], test.rows[own], np.empty((own.size, n_points))
            for k, (_, readout) in enumerate(self._candidates(self._models_without(fold))):
                Kernel(replace(readout, origin=folds.frame.origin)).fill(rates, rows.seconds, True, out)
                scores[k, own] = (out - out[np.arange(own.size), rows.point, None]).clip(-1e12, 1e12)

        run_tiles(score_fold, len(folds.used), 1)
        rows, log_priors = test.rows, np.maximum(self._log_priors, -1e100)
        activity = np.nansum(test.rates - folds.frame.origin, axis=1) * rows.seconds
        return HeldOut(scores, log_priors, rows.point, rows.fold, rows.weight * folds.scale, activity)
