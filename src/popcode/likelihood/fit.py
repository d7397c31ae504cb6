"""From training statistics to an encoding model: curves, candidate noise models, and their calibration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices
from ..core.naive_bayes import safe_log
from ..core.parallel import run_tiles, tile_rows
from ..encoding.noise import Noise
from .any_length import is_linear, linearized, one_length
from .calibration import LEAST_HELD_OUT_ROWS, MOST_HELD_OUT_CELLS, HeldOut, inverse_temperatures
from .faint import UsualTotal
from .given_noise import GivenNoise
from .matrix_form import MatrixForm, weighted_sum
from .model import EncodingModel
from .noise_models import NoiseModels
from .shared_noise import NoiseCorrelation
from .shrinkage import CurveEstimator, FixedShrinkage
from .statistics import Moments, Statistics, combine
from .training import Sample, Training, spread_evenly

COUNT_NOISES = ("poisson", "negative_binomial")
SHARED_NOISES = ("auto", "correlated")
_LEAST_POOLED_ROWS = 8  # fewer held-out rows can't weigh one candidate against another
_CELLS_IN_A_CURVE = 16  # about how many arrays of neurons × points a fold's candidates take


def _has_shared_noise(family: str, pooled: bool) -> bool:
    return family == "correlated" or (family == "auto" and pooled)


class Splits:
    """The training data, whole and by fold, with rates that count from the origin."""

    def __init__(self, training: Training) -> None:
        self.training, self.origin = training, training.wanted.origin
        # Weights count as repeats. Weights that average below 1 must be relative, and are scaled up.
        self.scale = max(training.n_rows / training.visits.sum(), 1.0)
        self.visits = training.visits * self.scale
        folds = (
            training.folds if self.scale == 1 else [combine([each], [self.scale]) for each in training.folds]
        )
        if self.origin.any():
            origin = self.origin[:, None]
            folds = [
                each | {"rate": replace(each["rate"], shift=each["rate"].shift - origin)} for each in folds
            ]
        self.folds, self.whole = folds, combine(folds)
        self.length = one_length(training.sample.rows) if training.samples else 1.0  # else the old one stays
        visited = np.flatnonzero(self.visits.any(axis=1)).tolist()
        self.held_out: list[int] = visited if len(visited) > 1 else []  # the folds that can be left out

    def without(self, fold: int | None) -> tuple[Statistics, Floats]:
        """The statistics of all other folds, and the weight of their rows at each point."""
        if fold is None:
            return self.whole, self.visits.sum(axis=0)
        return combine([self.whole, self.folds[fold]], [1, -1]), self.visits.sum(axis=0) - self.visits[fold]

    def pairs(self) -> list[tuple[Moments, Moments]]:
        """For each fold that can be held out, the moments of the rates without it and within it."""
        return [(self.without(k)[0]["rate"], self.folds[k]["rate"]) for k in self.held_out]


@dataclass
class Fit:
    """Learns encoding models from some splits.

    ``occupancy`` turns visits into a prior. ``reach`` marks the points that have curves whether or not
    training visited them; None means that only visited ones do. ``robust`` asks for faint rows to be
    looked for, where the noise is "auto".
    """

    splits: Splits
    curves: CurveEstimator
    occupancy: Callable[[Floats], Floats]
    reach: np.ndarray | None
    noise: str | Noise
    calibrate: bool
    robust: bool = False
    directed: "Fit | None" = None  # on a track, the fit that gave each direction its own curves

    def model(self) -> EncodingModel:
        """The model of all rows, with its noise chosen and calibrated on held-out folds."""
        log_priors, scorable = self._held_out_priors()
        whole = self._noise_models(self.splits.whole)
        family = "given" if isinstance(self.noise, Noise) else self.noise
        # Held-out rows are too few to choose well among near equals, so the simplest stays unless refuted.
        if (
            family == "auto"
            and whole.fano_factors()[2]
            and self._correlation(self.splits.whole, whole).is_chance()
        ):
            family = "poisson"
        is_fixed = isinstance(self.curves, FixedShrinkage) or not self.calibrate
        pooled = (self.noise == "auto" or not is_fixed) and len(scorable) >= _LEAST_POOLED_ROWS
        candidates = self._candidates(self.splits.whole, whole, family, pooled)
        beta = np.full(len(candidates), 1 / len(candidates))
        if (self.calibrate or len(beta) > 1) and len(scorable):
            beta = inverse_temperatures(self._score_held_out(family, pooled, len(beta), log_priors, scorable))
        beta = beta if self.calibrate else beta / beta.sum()
        model = self._assemble(whole, family, candidates, beta, self.splits.without(None)[1])
        if not (self.robust and self.noise == "auto"):
            return model
        sample, origin = self.splits.training.sample, self.splits.origin
        return replace(model, usual_total=UsualTotal.of(whole.moments, whole.rates, sample, origin))

    def model_like(self, earlier: EncodingModel, without: int | None = None) -> EncodingModel:
        """The model of all rows, or of all but a fold's, with the noise and calibration of ``earlier``."""
        statistics, visits = self.splits.without(without)
        if (
            not self.splits.training.samples
            and isinstance(earlier.noise, MatrixForm)
            and is_linear(earlier.noise)
        ):
            self.splits.length = None
        models, pooled = self._noise_models(statistics), len(earlier.candidates) > 1
        beta, feature = earlier.inverse_temperatures, str(self.splits.training.wanted.shared)
        as_before: Any = {"only_length": earlier.only_length, "usual_total": earlier.usual_total}
        if (
            earlier.family not in SHARED_NOISES
            or self.splits.training.samples
            or statistics[feature].scatter is not None
        ):
            candidates = self._candidates(statistics, models, earlier.family, pooled, without)
            return replace(self._assemble(models, earlier.family, candidates, beta, visits), **as_before)
        # The covariances came from rows that are gone. They stay as they were, around the new curves.
        assert isinstance(earlier.noise, MatrixForm)
        independent, means = models.candidates(earlier.family, pooled), self.curves.means(statistics[feature])
        kept = [
            replace(each, means=models.rates if each.feature == "rate" else means)
            for each in earlier.noise.covariances
        ]
        candidates = independent + [
            ("correlated", MatrixForm(each.weights, covariances=[each])) for each in kept
        ]
        factors = np.r_[beta[: len(independent)], np.ones(len(kept))]
        model = self._assemble(models, earlier.family, candidates, factors, visits)
        return replace(model, candidates=earlier.candidates, inverse_temperatures=beta, **as_before)

    def _noise_models(self, statistics: Statistics, rates: Floats | None = None) -> NoiseModels:
        is_unit_free = self.noise == "auto" or (
            self.noise == "gaussian" and not isinstance(self.curves, FixedShrinkage)
        )
        return NoiseModels(
            statistics["rate"], self.curves, self.splits.training.spike_size if is_unit_free else 1.0, rates
        )

    def _correlation(
        self,
        statistics: Statistics,
        models: NoiseModels,
        without: int | None = None,
        means: Floats | None = None,
    ) -> NoiseCorrelation:
        training, sample = self.splits.training, None
        feature = str(training.wanted.shared)
        if means is None:
            means = models.rates if feature == "rate" else self.curves.means(statistics[feature])
        if statistics[feature].scatter is None:
            sample = training.sample[training.sample.rows.fold != without]
            sample = replace(sample, rates=sample.rates - self.splits.origin)
        return NoiseCorrelation(feature, statistics, self.curves, means, sample)

    def _candidates(
        self,
        statistics: Statistics,
        models: NoiseModels,
        family: str,
        pooled: bool,
        without: int | None = None,
        root_means: Floats | None = None,
    ) -> Sequence[tuple[str, MatrixForm | GivenNoise]]:
        if isinstance(self.noise, Noise):
            return [(repr(self.noise), GivenNoise(self.noise, models.rates + self.splits.origin[:, None]))]
        forms = models.candidates(family, pooled)
        if _has_shared_noise(family, pooled):
            forms += [
                ("correlated", each)
                for each in self._correlation(statistics, models, without, root_means).candidates(pooled)
            ]
        if self.splits.length is None and not self._is_textbook_gaussian():
            forms = [(name, linearized(form, models.rates)) for name, form in forms]
        return [(name, replace(form, origin=self.splits.origin)) for name, form in forms]

    def _is_textbook_gaussian(self) -> bool:
        """Its variance grows with the window's length by definition."""
        return self.noise == "gaussian" and not self.curves.automatic

    def _assemble(
        self, models: NoiseModels, family: str, candidates: Sequence, beta: Floats, visits: Floats
    ) -> EncodingModel:
        origin = self.splits.origin
        rates = models.rates + origin[:, None]
        noise: MatrixForm | GivenNoise
        length = None
        if isinstance(self.noise, Noise):
            noise, counts_only = GivenNoise(self.noise, rates, float(beta[0])), self.noise.counts_only
        else:
            noise = weighted_sum([form for _, form in candidates], beta, origin)
            counts_only = self.noise in COUNT_NOISES
            length = None if is_linear(noise) or self._is_textbook_gaussian() else self.splits.length
        return EncodingModel(
            rates=rates,
            possible=visits > 0 if self.reach is None else self.reach,
            occupancy=self.occupancy(visits),
            noise=noise,
            family=family,
            candidates=[name for name, _ in candidates],
            inverse_temperatures=beta,
            calibrated=self.calibrate,
            counts_only=counts_only,
            only_length=length,
        )

    def _held_out_priors(self) -> tuple[Floats, Indices]:
        """The log prior without each fold, (folds, points); and the sample's rows that it leaves possible."""
        splits = self.splits
        log_priors = np.full(splits.visits.shape, -np.inf)
        if not splits.held_out:
            return log_priors, np.empty(0, dtype=np.intp)
        for fold in splits.held_out:
            visits = splits.visits.sum(axis=0) - splits.visits[fold]
            log_priors[fold] = safe_log(
                self.occupancy(visits) * (visits > 0 if self.reach is None else self.reach)
            )
        rows = splits.training.sample.rows
        return log_priors, np.flatnonzero(np.isfinite(log_priors[rows.fold, rows.point]))

    def _score_held_out(
        self, family: str, pooled: bool, n_candidates: int, log_priors: Floats, scorable: Indices
    ) -> HeldOut:
        """Score the sample's rows, each under the candidates that were learned without its fold."""
        splits, n_points, sample = self.splits, log_priors.shape[1], self.splits.training.sample
        n_rows = max(MOST_HELD_OUT_CELLS // n_points, LEAST_HELD_OUT_ROWS)
        test: Sample = sample[scorable[spread_evenly(sample.position[scorable], n_rows)]]
        scores = np.empty((n_candidates, len(test.rates), n_points), dtype=np.float32)

        folds = np.unique(test.rows.fold).tolist()
        features = list(splits.whole) if _has_shared_noise(family, pooled) else ["rate"]

        def score_folds(start: int, stop: int) -> None:
            others = [splits.without(fold)[0] for fold in folds[start:stop]]
            means = {name: self.curves.means_of_each([each[name] for each in others]) for name in features}
            for place, (fold, statistics) in enumerate(zip(folds[start:stop], others, strict=True)):
                own = np.flatnonzero(test.rows.fold == fold)
                rates, rows = test.rates[own], test.rows[own]
                models = self._noise_models(statistics, means["rate"][place])
                root_means = means["root"][place] if "root" in means else None
                candidates = self._candidates(statistics, models, family, pooled, fold, root_means)
                for k, (_, candidate) in enumerate(candidates):
                    logs = np.maximum(candidate.log_likelihood(rates, rows.seconds, True), -1e300)
                    scores[k, own] = (logs - logs[np.arange(own.size), rows.point, None]).clip(-1e12, 1e12)

        # Small folds go together: their time is Python's, which threads would only fight over.
        n_neurons = test.rates.shape[1]
        run_tiles(
            score_folds, len(folds), tile_rows(n_neurons * max(n_neurons, _CELLS_IN_A_CURVE * n_points))
        )
        rows, activity = test.rows, np.nansum(test.rates - splits.origin, axis=1) * test.rows.seconds
        log_priors = np.maximum(log_priors, -1e100)
        return HeldOut(scores, log_priors, rows.point, rows.fold, rows.weight * splits.scale, activity)
