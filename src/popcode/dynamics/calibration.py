"""Two inverse temperatures that keep a sequence's posterior honest.

Real neurons' errors last for many bins, so a chain that takes each bin as fresh evidence is too sure of
itself. One inverse temperature weighs each bin's likelihood against the dynamics, and one widens the result.
Both are fitted on stretches of the training data that were held out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from ..core.categories import Categories
from ..core.checks import Floats, Indices
from ..core.naive_bayes import safe_log
from ..core.parallel import run_tiles, tile_rows
from ..core.posterior import mass_above
from .hmm import HiddenMarkovModel, InverseTemperatures
from .recursions import Series, forward_backward, forward_filter, softmax

# Each trial on the likelihood decodes every stretch, so the search takes few, wide steps away from 1.
_LOWER, _HIGHER = (0.65, 0.4, 0.25, 0.15, 0.08, 0.04), (1.5, 2.2)
_LEAST_GAIN = 1e-3  # in nats a bin, for a further step
_CELLS, _STRETCHES = 2**22, 10  # bins × points that are held out, and how many places they come from
_LEVEL, _SLACK = 0.9, 0.015  # the region whose coverage is corrected, once it misses by more than this
_WORST_LOSS = 25.0  # so that a few bins in places never visited don't set the temperatures for all


class Stretch(NamedTuple):
    """Consecutive bins, with a model and log-likelihoods that were learned without them."""

    model: HiddenMarkovModel
    log_likelihood: Floats
    borders: np.ndarray
    truth: Indices  # each bin's point, or -1 if it is not known
    weight: Floats  # each bin's share in the log loss


def spread_stretches(known: np.ndarray, n_points: int) -> list[slice]:
    """Rows spread over a recording, few enough to decode many times. Each stretch starts at a known one."""
    candidates, most = np.flatnonzero(known), int(np.clip(_CELLS // n_points, 400, 20_000))
    n = min(_STRETCHES, len(candidates) // 20 + 1)
    firsts = candidates[np.arange(n) * len(candidates) // n]
    stops = np.minimum(firsts + most // n, [*firsts[1:], len(known)])
    return list(map(slice, firsts.tolist(), stops.tolist()))


def calibrate(stretches: list[Stretch], smooth: bool) -> InverseTemperatures:
    """The pair with the least log loss, with the second moved until the 90% region holds about 90%."""
    on_likelihood, best = 1.0, _HeldOut(stretches, smooth, 1.0)
    for trials in _LOWER, _HIGHER:
        for trial in trials:
            if not _is_clearly_better(other := _HeldOut(stretches, smooth, trial), best):
                break
            on_likelihood, best = trial, other
        if on_likelihood != 1:
            break
    return InverseTemperatures(on_likelihood, best.on_posterior())


def _is_clearly_better(new: "_HeldOut", old: "_HeldOut") -> bool:
    """Whether the gain in log loss passes its standard error over the stretches.

    The loss is nearly flat in the likelihood's temperature, so a few odd minutes would otherwise decide it.
    """
    gains = np.bincount(new.stretch, new.weight * (old.least_losses - new.least_losses))
    weights = np.bincount(new.stretch, new.weight)
    gain, n = gains.sum() / weights.sum(), len(weights)
    standard_error = np.linalg.norm(gains - gain * weights) / weights.sum() * np.sqrt(n / max(n - 1, 1))
    return bool(gain > max(_LEAST_GAIN, standard_error))


class _HeldOut:
    """The stretches' log posteriors, and how well they do at an inverse temperature of exp(``log_beta``)."""

    def __init__(self, stretches: list[Stretch], smooth: bool, on_likelihood: float) -> None:
        self.truth = np.concatenate([each.truth for each in stretches])
        self.weight = np.concatenate([each.weight for each in stretches])[self.truth >= 0]
        self.stretch = np.repeat(np.arange(len(stretches)), [(each.truth >= 0).sum() for each in stretches])
        self.log_posterior = np.empty((len(self.truth), stretches[0].model.space.size))
        parts = np.split(self.log_posterior, np.cumsum([len(each.truth) for each in stretches]))

        def decode(k: int, _stop: int) -> None:
            def emit(rows: slice, probability: Floats) -> None:
                parts[k][rows] = safe_log(probability)

            model, log_likelihood, borders, *_ = stretches[k]
            series = Series(log_likelihood, borders, on_likelihood)
            if smooth:
                forward_backward(model.chain, series, emit, parts[k])
            else:
                forward_filter(model.chain, series, emit)

        run_tiles(decode, len(stretches), 1)
        # Classes that are all decoded correctly would be sharpened without end, and have no regions.
        self.are_classes = isinstance(stretches[0].model.space, Categories)
        bounds = np.log([0.1, 1 if self.are_classes else 3])
        self.log_beta = minimize_scalar(
            lambda x: np.average(self.losses(x), weights=self.weight), bounds=bounds, options={"xatol": 0.05}
        ).x
        self.least_losses = self.losses(self.log_beta)

    def losses(self, log_beta: float) -> Floats:
        at_truth = self._each_bin(
            log_beta, lambda probability, truth: probability[np.arange(len(truth)), truth]
        )
        return -np.log(at_truth + np.exp(-_WORST_LOSS))

    def coverage(self, log_beta: float) -> float:
        above, tied = self._each_bin(log_beta, mass_above).T
        return ((_LEVEL - above) / np.maximum(tied, 1e-300)).clip(0, 1).mean()

    def on_posterior(self) -> float:
        """The inverse temperature with the least loss, moved by up to a factor of 2 for the coverage."""
        log_beta, covered = self.log_beta, self.coverage(self.log_beta)
        if abs(covered - _LEVEL) > _SLACK and not self.are_classes:
            side = np.sign(covered - _LEVEL)
            wanted, limit = _LEVEL + side * _SLACK, log_beta + side * 0.7
            if side * (self.coverage(limit) - wanted) < 0:
                log_beta = brentq(lambda x: self.coverage(x) - wanted, log_beta, limit, xtol=0.01)
        return float(np.exp(log_beta))

    def _each_bin(self, log_beta: float, measure: Callable[[Floats, Indices], Floats]) -> Floats:
        def work(start: int, stop: int) -> Floats:
            probability = softmax(self.log_posterior[start:stop], np.exp(log_beta))
            return measure(probability, self.truth[start:stop].clip(0))

        parts = run_tiles(work, len(self.truth), tile_rows(self.log_posterior.shape[1]))
        return np.concatenate(parts)[self.truth >= 0]
