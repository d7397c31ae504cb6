"""From a classifier's log posterior to a calibrated log-likelihood.

By Bayes' rule, ``p(x | s) ∝ p(s | x) / p(s)``. Real classifiers are too sure or not sure enough, give zeros,
and may have been trained under another prior (``class_weight="balanced"``). So the log-likelihood is a
weighted sum of several versions of that ratio, plus a bias for each point, all fitted on held-out rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from ..core.categories import Categories
from ..core.checks import Floats, Indices
from ..core.naive_bayes import posterior, safe_log
from ..core.parallel import single_threaded_blas
from ..core.spaces import Space
from .smoothing import Blur, extents
from .statistics import ratio
from .training import spread_evenly

_LOG_OF_ZERO = -700.0  # about that of the least float
_FLOORS = (1e-7, 0.02, 1.0)  # of the ratio, for versions that doubt a vote of zero, as from a forest
_WIDTHS = (0.01, 0.03, 0.08)  # of the smoothed versions, as shares of the space
_SIZE_PENALTY = 0.1  # nats for each sd of weighted evidence, which keeps it finite when no row is wrong
_MOST_CELLS, _LEAST_ROWS = 2**19, 1000  # held-out rows × points that are enough for so few weights


@dataclass(frozen=True)
class ScoreCalibration:
    """``weights`` has one for each of `_versions`, and ``bias`` and ``training_prior`` one for each point.

    Without ``weights``, the log-likelihood is the plain ratio.
    """

    space: Space
    training_prior: Floats
    weights: Floats | None = None
    bias: Floats | float = 0.0

    def log_likelihood(self, log_probability: Floats) -> Floats:
        """(rows, points), from the classifier's log posterior."""
        if self.weights is None:
            return self._log_ratio(log_probability)
        return np.tensordot(self.weights, self._versions(log_probability), 1) + self.bias

    def fitted(self, held_out: Floats, points: Indices, prior: Floats) -> "ScoreCalibration":
        """With the least log loss under ``prior``, on held-out log posteriors whose truths are ``points``."""
        some = spread_evenly(np.arange(len(points)), max(_MOST_CELLS // len(prior), _LEAST_ROWS))
        versions, truth = np.array(self._versions(held_out[some])), (np.arange(len(some)), points[some])
        versions -= versions[:, *truth, None]
        sds, n, log_prior = versions.std(axis=(1, 2)) + 1e-9, len(versions), safe_log(prior)

        # The parameters are each weight times its version's sd, and then draws of N(0, 1) that make the bias.
        def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
            sizes, draws = parameters[:n], parameters[n:]
            bias = self._smooth(draws)
            errors, log_evidence = posterior(np.tensordot(sizes / sds, versions, 1), log_prior + bias)
            errors[truth] -= 1
            loss = (log_evidence - bias[truth[1]]).sum() + _SIZE_PENALTY * sizes.sum() + draws @ draws / 2
            by_size = np.tensordot(versions, errors, 2) / sds + _SIZE_PENALTY
            return loss, np.r_[by_size, self._smooth(errors.sum(axis=0)) + draws]

        bounds = [(0, None)] * n + [(None, None)] * len(prior)
        with single_threaded_blas():
            best = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-7).x
        return replace(self, weights=best[:n] / sds, bias=self._smooth(best[n:]))

    @cached_property
    def _blurs(self) -> list[Blur]:
        is_ordered = not isinstance(self.space, Categories)
        return [Blur(self.space, share * extents(self.space)) for share in _WIDTHS if is_ordered]

    def _smooth(self, draws: Floats) -> Floats:
        """Neighboring points' biases are alike, and each has an sd of about 1."""
        if not self._blurs:
            return draws
        return self._blurs[-1](draws) / np.sqrt(self._blurs[-1](np.ones(len(draws))).mean())

    def _log_ratio(self, log_probability: Floats) -> Floats:
        return log_probability - np.log(np.where(self.training_prior > 0, self.training_prior, 1))

    def _versions(self, log_probability: Floats) -> list[Floats]:
        """Versions of the log ratio: with floors, and smoothed over neighbors or, for classes, as it is."""
        probability, prior = np.exp(log_probability), self.training_prior
        if self._blurs:
            ratios = [ratio(blur(probability), blur(prior)) for blur in self._blurs]
            return [np.log(each + floor) for each in ratios for floor in _FLOORS[:2]]
        plain = np.nan_to_num(self._log_ratio(log_probability), neginf=_LOG_OF_ZERO)
        compressed = np.arcsinh(plain)  # for naive Bayes, whose log odds run into the thousands
        return [plain, compressed, *(np.log(probability / prior + floor) for floor in _FLOORS[1:])]
