"""Follows spike counts through the tuning curves of a Bayesian decoder.

The channels are dealt into folds. The other folds decode each bin, and a channel's counts are summed by that
posterior q, beside the time spent and what the fit's curves f predict:

    seen(s) = Σ_t q_t(s) x_t    time(s) = Σ_t q_t(s) T_t    expected(s) = Σ_t q_t(s) T_t Σ_s' q_t(s') f(s')

No channel ever labels its own counts, which would make the decoder ever surer of its own errors.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, softmax

from ...core import naive_bayes
from ...core.categories import Categories
from ...core.checks import Floats
from ...likelihood.smoothing import Blur, extents
from .tracker import (
    BLOCK,
    N_STRETCHES,
    Bins,
    Findings,
    Observation,
    Silence,
    State,
    Tracker,
    log_normal,
    log_student,
    match_channels,
)

N_FOLDS = 4
PRIOR_SPIKES = 2.5  # added to the seen and to the expected around each point, as in `Smoothing`
KEPT_SHARES = np.array([0.95, 0.7, 0.3, 0.0])  # of its old curve, that a relearned one may start from
RELEARNING_WIDTH = 1 / 20  # of the space: decoded labels don't support finer curves
RETUNING_PENALTY = 3.0  # nats
LEAST_TOLERANCE, GAIN_SD = 0.08, 1.2  # of a log gain: in a channel that is stable, and in one that is not
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class CurveReference:
    """How the fit's rows behaved: their shared ``signal``, and for each channel its Fano factor around the
    decoded state and the sd of its log gain from one stretch to another."""

    signal: float
    fano: Floats
    tolerance: Floats


class CurveSums(NamedTuple):
    """``seen`` and ``time`` are (2, channels, points), for the two halves of blocks.

    ``expected`` and its own ``expected_time`` are (channels, points), and ``squares`` is (channels,).
    ``label_variance`` has the sum of the posteriors' variances, and their number.
    """

    seen: Floats
    time: Floats
    expected: Floats
    expected_time: Floats
    squares: Floats
    label_variance: Floats


class CurveTracker(Tracker):
    """For a likelihood with ``rates_``, and the `SequenceDecoder` around it if there is one.

    Attributes
    ----------
    curves : (channels, points) array
        The mean counts now, in a bin as long as the fit's.
    weights : (channels,) array
        The factor on each channel's Poisson log-likelihood.
    is_relearned : (channels,) boolean array
        Those that are scored by ``curves``, since the decoder can't use them.
    """

    reference: CurveReference
    sums: CurveSums

    def __init__(self, likelihood: Any, sequence: Any) -> None:
        self.space, self.prior, self.sequence = likelihood.space_, likelihood.prior_, sequence
        self.seconds = likelihood.duration_
        self.in_hz = likelihood.units == "hz"
        curves = np.nan_to_num(likelihood.rates_).clip(0) * self.seconds
        self.usual = curves @ self.prior + 1e-6
        self.old_curves = curves + 1e-3 * self.usual[:, None]
        self.beta = min(1 / likelihood.temperature_, 1.0)
        in_time = 1 if sequence is None else sequence.smoother_inverse_temperatures_.likelihood
        self.temperature = max(1 / (self.beta * in_time), 1)
        self.old_information = self._information(self.old_curves)
        self.blurs = [lambda sums: sums]
        if not isinstance(self.space, Categories):
            widths = RELEARNING_WIDTH * extents(self.space)
            self.blurs = [Blur(self.space, 3 * widths), Blur(self.space, widths)]

    def fit(self, bins: Bins) -> Self:
        """Learn what is usual from the rows of the fit."""
        n, zeros = len(self.usual), np.zeros(self.old_curves.shape)
        self.curves, self.weights = self.old_curves, np.full(n, self.beta)
        self.silence, self.strays = Silence.of(bins.x), np.zeros(n, dtype=bool)
        halves = np.stack([zeros, zeros])
        self.sums = CurveSums(halves, halves, zeros, zeros, np.zeros(n), np.zeros(2))
        total, signals, levels = self.sums, [], []
        for block in bins.split(BLOCK):
            sums, signal, *_ = self._observe(block)
            total = CurveSums(*map(np.add, total, sums))
            signals.append(signal)
            levels.append((sums.seen.sum(axis=(0, 2)), sums.expected.sum(axis=1)))
        fano = _fano(total)
        firsts = np.unique(np.arange(N_STRETCHES) * len(levels) // N_STRETCHES)
        seen, expected = np.add.reduceat(levels, firsts).swapaxes(0, 1)
        excess = np.mean(np.log((seen + 1) / (expected + 1)) ** 2 - fano / (expected + 1), axis=0).clip(0)
        tolerance = np.sqrt(LEAST_TOLERANCE**2 + 2 * excess + np.median(excess))
        self.reference = CurveReference(float(np.mean(signals)), fano, tolerance)
        self.solve()
        return self

    def _observe(self, block: Bins) -> Observation:
        is_known = ~np.isnan(block.x)
        exposure = is_known * block.lengths[:, None]
        counts = np.where(is_known, block.x, 0).clip(0) * exposure * (self.seconds if self.in_hz else 1)
        folds = [slice(k, None, N_FOLDS) for k in range(min(N_FOLDS, len(self.curves)))]
        slopes, costs = (self.weights[:, None] * each for each in (np.log(self.curves), self.curves))
        logs = [counts[:, fold] @ slopes[fold] - exposure[:, fold] @ costs[fold] for fold in folds]
        halves, total = (slice(len(counts) // 2), slice(len(counts) // 2, None)), sum(logs)
        seen, time = np.empty((2, 2, *self.curves.shape))
        expected, expected_time, predicted = *np.empty((2, *self.curves.shape)), np.empty(counts.shape)
        for fold, own in zip(folds, logs, strict=True):
            q = self._posterior(total - own, block)
            for k, rows in enumerate(halves):
                seen[k, fold], time[k, fold] = (
                    counts[rows, fold].T @ q[rows],
                    exposure[rows, fold].T @ q[rows],
                )
            expected[fold] = (self.old_curves[fold] @ q.T * block.lengths) @ q
            expected_time[fold] = block.lengths @ q
            predicted[:, fold] = q @ self.curves[fold].T
        squares = np.einsum("ti,ti->i", counts, counts)
        bins = exposure.sum(axis=0) + _TINY
        level, due = counts.sum(axis=0) / bins, (predicted * exposure).sum(axis=0) / bins
        usual = self.curves @ self.prior
        covariance = np.einsum("ti,ti->i", counts, predicted - due) / bins
        signal = (self.weights / self.beta) @ (covariance / np.maximum(np.sqrt(level * usual), usual / 4))
        spread = np.mean(self.space.sd(q[:: max(len(q) // 32, 1)]) ** 2) if len(self.blurs) > 1 else 0
        sums = CurveSums(seen, time, expected, expected_time, squares, np.array([spread, 1.0]) * len(q))
        strays = np.abs(np.sqrt(level) - np.sqrt(due)) > 0.5 * np.sqrt(usual) + 2 / np.sqrt(bins)
        return Observation(
            sums, float(signal), expected.sum(axis=1) / block.lengths.sum() / self.usual, strays
        )

    def _posterior(self, logs: Floats, block: Bins) -> Floats:
        if self.sequence is None:
            probability = naive_bayes.posterior(logs, naive_bayes.safe_log(self.prior), logs)[0]
            # A task may keep to some of the points, and then their mean posterior is the better prior.
            probability *= (
                self.blurs[-1](probability.mean(axis=0)) / (self.blurs[-1](self.prior) + _TINY) + 0.02
            )
            return probability / probability.sum(axis=1, keepdims=True)
        probability, borders = np.empty(logs.shape), np.r_[True, block.starts[1:], True]
        temperatures = self.sequence.smoother_inverse_temperatures_
        model = self.sequence.model_.at_width(self.seconds * float(block.lengths.mean()))
        model.decode(logs, borders, temperatures, True, probability.__setitem__)
        return probability

    def _merge(self, old: CurveSums, new: CurveSums, keep: float) -> CurveSums:
        seen, time = old.seen.sum(axis=0), old.time.sum(axis=0)
        usual = (seen.sum(axis=1, keepdims=True) + _TINY) / (time.sum(axis=1, keepdims=True) + _TINY)
        wide = self.blurs[-1]
        due = ((wide(seen) + usual) / (wide(time) + 1) * new.time.sum(axis=0)).sum(axis=1) + 1
        now = new.seen.sum(axis=(0, 2)) + 1
        spread = self.reference.fano * 2 / np.minimum(due, now) + 2 * self.reference.tolerance**2
        surprise = np.log(now / due) ** 2 / spread  # a block has few spikes, so the past fades by degrees
        own = keep * np.exp(-((surprise / 8) ** 2) * (surprise > 3))
        keeps = own[:, None], own[:, None], keep, keep, own, keep
        return CurveSums(*(k * a + b for k, a, b in zip(keeps, old, new, strict=True)))

    def solve(self) -> None:
        sums, reference, own = self.sums, self.reference, np.arange(len(self.usual))
        seen, time = sums.seen.sum(axis=0), sums.time.sum(axis=0)
        spikes, fano = seen.sum(axis=1), np.maximum(_fano(sums), reference.fano)
        blurred = self._as_decoded(seen, time, fano)

        # Each channel as each of the fit's: the shape of its curve, and then its level.
        due = time @ blurred.T + _TINY
        shapes = (seen @ np.log(blurred).T - spikes[:, None] * np.log(due)) / fano[:, None]
        log_gains = np.log((spikes[:, None] + 0.5) / (due + 0.5))
        chance = fano[:, None] / (np.maximum(due, spikes[:, None]) + 0.5)
        scores = shapes + log_student(log_gains, chance + reference.tolerance**2)

        kept = self._kept_share(seen, time, blurred, fano)
        start = _flattened(blurred, self.prior, kept)
        rescaled = shapes.diagonal() + log_normal(log_gains.diagonal(), chance.diagonal() + GAIN_SD**2)
        retuned = rescaled + self._held_out_gain(start, blurred) / fano - RETUNING_PENALTY
        changed, is_dead = np.logaddexp(rescaled, retuned), self.silence.is_dead
        share = _share_changed((changed - scores.diagonal())[(time.sum(axis=1) > 0) & ~is_dead])
        stable, rescaled, retuned = (
            scores.diagonal() + np.log(1 - share),
            rescaled + np.log(share),
            retuned + np.log(share),
        )
        has_gain = (np.logaddexp(rescaled, retuned) > stable) & (due.diagonal() + spikes > 1)
        scores[own, own] = np.maximum(stable, rescaled)
        scores[is_dead] = -1e300
        # Where most cells have changed, some other's old field often fits by chance.
        source = match_channels(scores, retuned, len(own) / (1 - share) ** 4)

        gain = np.exp(log_gains[own, np.where(source < 0, own, source)])
        kinds = [State.RETUNED, State.SWAPPED, State.RESCALED]
        state = np.select([source < 0, source != own, has_gain], kinds, State.STABLE)
        self.is_relearned = np.isin(state, [State.RETUNED, State.RESCALED]) & ~is_dead
        relearned = _flattened(self.old_curves, self.prior, kept) * self._ratio(seen, time, start)
        self.curves = np.where(
            self.is_relearned[:, None], relearned, self.old_curves[np.where(is_dead, own, source)]
        )
        gain, excess = (np.where(self.is_relearned, each, 1) for each in (gain, fano / reference.fano))
        self.weights = self.beta / excess

        information = self._information(self.curves) / excess
        is_drowned = information < self.old_information / 2
        state[self.is_relearned & is_drowned & (gain * excess > 1.5)] = State.NOISY
        similarity = self._correlation(self.curves, self.old_curves)
        comparison = gain, similarity, information, self.old_information
        self.findings = Findings.of(state, source, *comparison, self.silence)

    def _as_decoded(self, seen: Floats, time: Floats, fano: Floats) -> Floats:
        """The fit's curves as they look through decoded labels.

        A loss of contrast that most channels share is the labels' fault, so it is taken to be expected.
        """
        curves = (self.sums.expected + 0.01 * self.old_curves) / (self.sums.expected_time + 0.01)
        means = ((time + _TINY) * curves).sum(axis=1, keepdims=True) / (time + _TINY).sum(axis=1)[:, None]
        contrast = curves / means - 1
        weights = (time * contrast**2).sum(axis=1) / (time.sum(axis=1) + _TINY) * seen.sum(axis=1)
        if not weights.any():
            return curves
        slopes = (seen * contrast).sum(axis=1) / (weights + _TINY)
        slope = np.quantile(slopes, 0.6, weights=np.sqrt(weights / fano), method="inverted_cdf")
        return means * (1 + np.clip(slope, 0.3, 1) * contrast)

    def _kept_share(self, seen: Floats, time: Floats, blurred: Floats, fano: Floats) -> Floats:
        """The posterior mean of how much of its old curve each channel has."""
        scores = [_shape_score(seen, time, _flattened(blurred, self.prior, share)) for share in KEPT_SHARES]
        return KEPT_SHARES @ softmax(np.array(scores) / fano + np.log([[4], [2], [1], [1]]), axis=0)

    def _ratio(self, seen: Floats, time: Floats, start: Floats) -> Floats:
        """The factor on curves that look like ``start``, from coarse to fine, which makes them fit."""
        due = time * start
        ratio = (seen.sum(axis=1, keepdims=True) + 0.1) / (due.sum(axis=1, keepdims=True) + 0.1)
        for blur in self.blurs:
            ratio = ratio * (blur(seen) + PRIOR_SPIKES) / (blur(due * ratio) + PRIOR_SPIKES)
        return ratio

    def _held_out_gain(self, start: Floats, blurred: Floats) -> Floats:
        """By how much curves relearned on each half explain the other half better than the old ones."""
        halves = list(zip(self.sums.seen, self.sums.time, strict=True))
        gains = [
            _shape_score(*test, start * self._ratio(*train, start)) - _shape_score(*test, blurred)
            for train, test in (halves, halves[::-1])
        ]
        return np.sum(gains, axis=0)

    def _information(self, curves: Floats) -> Floats:
        """Nats in a bin, as Skaggs et al. (1993) count them."""
        return (curves * np.log(curves / (curves @ self.prior)[:, None]) @ self.prior).clip(0)

    def _correlation(self, a: Floats, b: Floats) -> Floats:
        a, b = a - (a @ self.prior)[:, None], b - (b @ self.prior)[:, None]
        return (a * b) @ self.prior / np.sqrt((a**2 @ self.prior) * (b**2 @ self.prior) + 1e-300)


def _share_changed(log_ratios: Floats) -> float:
    """The share of channels that have changed, from each one's log-likelihood ratio for that."""
    share = 0.1
    for _ in range(30):  # expectation-maximization, with ten imaginary channels that are stable
        share = (expit(log_ratios + logit(share)).sum() + 0.1) / (len(log_ratios) + 10)
    return share


def _flattened(curves: Floats, prior: Floats, kept: Any) -> Floats:
    kept = np.reshape(kept, (-1, 1))
    return kept * curves + (1 - kept) * (curves @ prior)[:, None]


def _shape_score(seen: Floats, time: Floats, curves: Floats) -> Floats:
    """The Poisson log-likelihood at the best gain, less terms without the curve."""
    due = (time * curves).sum(axis=1) + _TINY
    return (seen * np.log(curves)).sum(axis=1) - seen.sum(axis=1) * np.log(due)


def _fano(sums: CurveSums) -> Floats:
    """The variance over the mean that the decoded state leaves, and at least 1."""
    seen, time = sums.seen.sum(axis=0), sums.time.sum(axis=0)
    return np.maximum((sums.squares - (seen**2 / (time + _TINY)).sum(axis=1)) / (seen.sum(axis=1) + 1), 1)
