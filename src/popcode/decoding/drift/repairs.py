"""Turns what a tracker has found into activity, and evidence, that the fitted decoder can use."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.checks import Floats, Indices
from ...core.naive_bayes import safe_log
from ...core.posterior import without_prior
from ...likelihood.smoothing import Blur, extents
from ..gaussian_posterior import GaussianPosterior
from .curves import CurveTracker
from .factor_model import total_variance
from .factors import FactorTracker
from .tracker import State, Tracker

Scorer = Callable[[Floats, Any], Floats]  # from rows and their duration to log-likelihoods

FOREIGN, FEW = 0.85, 0.35  # channels less like themselves than this are hidden, if they are so few


class Repair(ABC):
    """Puts each channel in the column of the fit's that it now carries: ``carriers`` has one for each."""

    misplacement = 0.0  # the sd by which relearned curves blur a posterior

    def __init__(self, tracker: Tracker) -> None:
        self.carriers = _carriers(tracker.findings.source)
        self.state = tracker.findings.state[self.carriers]
        self.is_unchanged = self._are(State.STABLE, State.DEAD, State.UNUSED).all()

    @abstractmethod
    def activity(self, x: Floats) -> Floats:
        """(bins, channels), as the decoder should get them. Dead channels come as NaN."""

    @abstractmethod
    def log_likelihood(self, score: Scorer, x: Floats, duration: Any) -> Floats:
        """Of repaired `activity`, given the fitted decoder's ``score``."""

    @abstractmethod
    def widened(self, posterior: Any) -> Any:
        """The decoder's posterior, with the uncertainty that adapting adds."""

    def widened_sd(self, sd: Any) -> Any:
        """The sd of a `widened` Gaussian posterior, from the decoder's own."""
        return sd

    def _are(self, *states: State) -> np.ndarray:
        return np.isin(self.state, states)


def _carriers(source: Indices) -> Indices:
    """The inverse of ``source``. A channel that matches none gets its own column, or else any free one."""
    carriers, own = np.full(len(source), -1), np.arange(len(source))
    carriers[source[source >= 0]] = own[source >= 0]
    stays = (source < 0) & (carriers < 0)
    carriers[stays] = own[stays]
    carriers[carriers < 0] = own[(source < 0) & ~stays]
    return carriers


class FactorRepair(Repair):
    """Gives each channel its old mean and variance, and the population its old loadings.

    The second is a correction of low rank. After it, the fit's model infers the same factors from the
    repaired activity as the current model does from the recorded activity. So a retuned or noisy channel
    still counts, even if its own column is hidden, or holds only what the factors predict.

    A decoder that ``hides`` gets NaN for those and the dead. A filter gets it only for those that are
    gone for good, since it is slow for a while after each change in which channels are missing.
    """

    def __init__(self, tracker: FactorTracker, takes_nan: bool, hides: bool) -> None:
        super().__init__(tracker)
        reference, carriers = tracker.reference, self.carriers
        self.takes_nan, self.is_rooted, self.mean = takes_nan, reference.is_rooted, reference.mean
        is_dead, is_noisy = self._are(State.DEAD), self._are(State.NOISY)
        hides &= takes_nan
        is_gone = is_dead & (hides | (takes_nan & tracker.silence.is_gone[carriers]))
        self.dead = np.flatnonzero(is_dead & ~is_gone)
        self.is_unchanged &= not self.dead.size
        now, then = ((each.loadings**2).sum(axis=1) / each.noise for each in (tracker, reference))
        is_heard = ~is_dead & ~(is_noisy & (now[carriers] < then / 5))
        is_foreign = self._are(State.RETUNED) & (tracker.findings.similarity[carriers] < FOREIGN)
        is_hidden = (is_noisy | (is_foreign & (is_foreign.mean() < FEW))) & hides
        is_shown = ~is_hidden & ~is_gone

        old, new, noise = reference.loadings, tracker.loadings[carriers], tracker.noise[carriers]
        wanted, identity = total_variance(old, reference.noise), np.eye(old.shape[1])
        has_changed = self._are(State.RESCALED, State.RETUNED, State.NEW)
        wanted[has_changed] = np.minimum(wanted, reference.variance)[has_changed]
        sizes = np.sqrt(wanted / total_variance(new, noise)) * (~is_noisy & (is_gone | ~is_dead))
        then, now = old.T * (is_shown / reference.noise), new.T * (is_heard / noise)
        unsure_then, unsure_now = (np.linalg.inv(identity + each) for each in (then @ old, now @ new))
        infer, turn = unsure_now @ now, old - sizes[:, None] * new
        lacking = (identity + then @ (old - turn)) @ infer - then * sizes
        spread = old @ np.linalg.inv(then @ old + 0.1 * identity)

        # In the activity's units, that is: mean + (x - center) * slope + (x - center) @ down @ up
        scale = reference.scale[carriers]
        self.center = reference.mean[carriers] + scale * tracker.offset[carriers]
        self.slope = sizes * reference.scale / scale
        self.slope[is_hidden] = np.nan
        self.down = np.ascontiguousarray(np.vstack([infer, lacking]).T / scale[:, None])
        self.up = np.ascontiguousarray(np.hstack([turn, spread]).T * reference.scale * is_shown)

        # The decoder allows for hidden channels itself, but not for those that say less than they did.
        unsure_now += infer * tracker.offset_error[carriers] @ infer.T + (1 - tracker.alignment) * identity
        before, after = (
            np.sum(reference.readout @ each * reference.readout) for each in (unsure_then, unsure_now)
        )
        self.inverse_temperature = min((before + 1e-300) / (after + 1e-300), 1)
        variances, axes = np.linalg.eigh(unsure_now - unsure_then)
        self.added_spread = reference.readout @ axes * np.sqrt(variances.clip(0))

    def activity(self, x: Floats) -> Floats:
        if self.is_unchanged:
            return x
        values = x.take(self.carriers, axis=1)
        if self.is_rooted:
            np.sqrt(np.maximum(values, 0, out=values), out=values)
        revived = values.take(self.dead, axis=1) if self.dead.size else None
        values -= self.center
        if revived is not None:
            values[:, self.dead] = 0
        known = np.where(np.isnan(values), 0, values)
        repaired = (values if self.takes_nan else known) * self.slope
        repaired += known.dot(self.down).dot(self.up)
        repaired += self.mean
        if revived is not None and np.count_nonzero(is_back := ~np.isnan(revived)):
            repaired[:, self.dead] = np.where(is_back, revived, repaired[:, self.dead])
        return np.maximum(repaired, 0, out=repaired) ** 2 if self.is_rooted else repaired

    def log_likelihood(self, score: Scorer, x: Floats, duration: Any) -> Floats:
        return score(x, duration) * (1 if self.is_unchanged else self.inverse_temperature)

    def widened(self, posterior: Any) -> Any:
        if self.is_unchanged or not isinstance(posterior, GaussianPosterior):
            return posterior
        return GaussianPosterior(
            posterior.mean, posterior.covariance + self.added_spread @ self.added_spread.T
        )

    def widened_sd(self, sd: Any) -> Any:
        return sd if self.is_unchanged else np.sqrt(sd**2 + (self.added_spread**2).sum(axis=1))


class CurveRepair(Repair):
    """Hides relearned channels from the decoder, and adds their own Poisson log-likelihood to its."""

    def __init__(self, tracker: CurveTracker) -> None:
        super().__init__(tracker)
        self.space, self.prior = tracker.space, tracker.prior
        self.seconds, self.in_hz = tracker.seconds, tracker.in_hz
        self.columns = np.flatnonzero(tracker.is_relearned[self.carriers])
        channels = self.carriers[self.columns]
        curves, weights = tracker.curves[channels], tracker.weights[channels, None]
        self.slopes, self.costs = weights * np.log(curves), weights * curves
        self.cost = self.costs.sum(axis=0)
        # Errors that bins and channels share don't average out, so curves inherit them from their labels. The
        # temperature that the fit needed says how large those are, beside the errors that a posterior shows.
        information, (total, n_labels) = tracker.findings.information, tracker.sums.label_variance
        share = information[channels].sum() / (information.sum() or 1)
        self.misplacement = share * np.sqrt(total / max(n_labels, 1) * (tracker.temperature - 0.8))

    def activity(self, x: Floats) -> Floats:
        return x if self.is_unchanged else x.take(self.carriers, axis=1)

    def log_likelihood(self, score: Scorer, x: Floats, duration: Any) -> Floats:
        if not self.columns.size:
            return score(x, duration)
        lengths = np.reshape(1.0 if duration is None else duration / self.seconds, (-1, 1))
        counts, cost, rest = x.take(self.columns, axis=1), self.cost, x.copy()
        rest[:, self.columns] = np.nan
        if (gaps := np.isnan(counts)).any():
            counts[gaps], cost = 0, ~gaps @ self.costs
        if self.in_hz:
            counts *= lengths * self.seconds
        logs = score(rest, duration)  # it may have the points several times over, for each way of moving
        own = counts @ self.slopes - lengths * cost
        return (logs.reshape(len(x), -1, self.space.size) + own[:, None]).reshape(logs.shape)

    def widened(self, posterior: Any) -> Any:
        if not self.misplacement:
            return posterior
        blurred = self._blur(posterior.probability / self._reach) * (self.prior > 0)
        posterior = copy(posterior)
        posterior.probability = blurred / blurred.sum(axis=1, keepdims=True)
        posterior._log_likelihood = partial(without_prior, posterior.probability, safe_log(self.prior))
        return posterior

    @cached_property
    def _blur(self) -> Blur:
        return Blur(self.space, np.full(len(extents(self.space)), self.misplacement))

    @cached_property
    def _reach(self) -> Floats:
        return self._blur(np.ones(self.space.size))
