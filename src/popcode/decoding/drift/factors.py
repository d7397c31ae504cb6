"""Follows any activity through the few factors that its channels share.

The factors may have any mean and covariance in each block, since behavior changes. Each channel is regressed
on them, and `Hypotheses` compares the result with the fit's.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ...core.checks import Floats
from .factor_model import TINY, FactorReference, FactorSums, Regression, power, smoothed, total_variance
from .hypotheses import Hypotheses
from .tracker import BLOCK, N_STRETCHES, Bins, Findings, Observation, Silence, State, Tracker

# The sd of changes that are too small to matter: of an offset, a log noise, and relative loadings
LEAST_SHIFT, LEAST_LOG_NOISE = 0.03, 0.08
LEAST_TURNS = {False: 0.05, True: 0.3}  # by is_rooted: a Bayesian decoder's tuning is seldom near a line
UNSEEN_WANDER = 1.5  # a new stretch is further from the fit's rows than one of their own five
CURVATURE = 2.0  # by how much a line may miss, in variance, one sd from the usual behavior
LEAN_GAIN = 2.5  # a fifth of a bias shows in the third moment, but making up for all that adds noise
LEAP = 5  # sd, by which a channel's level moves from its past before that is forgotten
_MEDIAN_SQUARE = 0.455  # of a standard normal


class Landmark(NamedTuple):
    """The loadings over the noise's sd, ``age`` bins ago, and their ``alignment`` then.

    Tuning that changes slowly is followed from landmark to landmark, until nothing of the fit's is left.
    """

    loadings: Floats
    alignment: float = 1.0
    age: int = 0


class FactorTracker(Tracker):
    """Its current model of the channels is ``offset``, ``loadings`` and ``noise``.

    ``offset_error`` is the variance of the offsets that it has changed. ``alignment`` is `_alignment`.
    """

    reference: FactorReference
    sums: FactorSums
    landmark: Landmark
    is_live = False  # only then can a user be watching the estimates

    def fit(self, bins: Bins, estimates: Floats | None, takes_negative: bool) -> Self:
        """Learn the factors from the rows of the fit, and which of them the decoder's ``estimates`` use."""
        self.reference = reference = FactorReference.of(bins.x, estimates, takes_negative)
        n, k = reference.loadings.shape
        self.offset, self.loadings, self.noise = np.zeros(n), reference.loadings, reference.noise
        self.silence, self.strays, self.sums = Silence.of(bins.x), np.zeros(n, bool), FactorSums.empty(n, k)

        stretches, signals, whole = [], [], self.sums
        for stretch in bins.split(max(len(bins.x) // N_STRETCHES, BLOCK)):
            sums = self.sums
            for seen in map(self._observe, stretch.split(BLOCK)):
                sums = sums.plus(seen.sums)
                signals.append(seen.signal)
            stretches.append(sums)
            whole = whole.plus(sums)
        reference = replace(reference, noise=whole.regress(reference).noise)
        wander = np.mean([each.regress(reference).excess(reference) for each in stretches], axis=0).clip(0)
        wander += np.median(wander, axis=1, keepdims=True)
        self.reference = replace(reference, wander=wander, signal=float(np.mean(signals)))
        self.landmark = Landmark(reference.loadings / np.sqrt(reference.noise[:, None]))
        self.solve()
        return self

    def learn(self, bins: Bins, memory: float, passes: int = 1, may_settle: bool = False) -> bool:
        if self.landmark.age > 2 * memory:
            self.landmark = Landmark(self.loadings / np.sqrt(self.noise[:, None]), self.alignment)
            self.solve()
        self.is_live = passes == 1
        is_active = super().learn(bins, memory, passes, may_settle)
        self.landmark = self.landmark._replace(age=self.landmark.age + is_active * len(bins.x))
        return is_active

    def _observe(self, block: Bins) -> Observation:
        reference, u = self.reference, self.reference.standardize(block.x)
        is_there = np.isnan(u).mean(axis=0) < 0.5
        u = smoothed(np.where(is_there, u, 0), reference.window)
        level = u.mean(axis=0)
        centered = u - level
        squares = np.einsum("ti,ti->i", centered, centered) / len(u)

        # A channel that has just gone wrong must not lead the factors, so its misfit here counts as noise.
        noise = self.noise
        for _ in range(2):
            weights = self.loadings.T * (is_there / noise)
            z, unsure = _infer(centered @ weights.T, weights @ self.loadings)
            zz, zu = z.T @ z / len(z) + unsure, centered.T @ z / len(z)
            misfit = squares - np.vecdot(2 * zu - self.loadings @ zz, self.loadings)
            noise = np.maximum(self.noise, misfit / 2)
        shifts, left = level - self.offset, np.zeros(len(level))
        for _ in range(3):
            weights = self.loadings.T * (is_there / (noise + 4 * left**2))
            mean = np.linalg.solve(weights @ self.loadings + 0.1 * np.eye(len(zz)), weights @ shifts)
            left = shifts - self.loadings @ mean

        n = is_there * (len(u) / reference.window)
        means = np.tile(mean, (len(n), 1)), level, np.tile(self._lean(u, is_there / noise), (len(n), 1))
        sums = FactorSums(n, n[:, None, None] * zz, n[:, None] * zu, n * squares, n, *means)
        signal = float((reference.loadings**2).sum(axis=0) @ zz.diagonal())
        signal *= is_there.sum() >= min(2 * len(zz), len(n))  # fewer channels can't tell the factors apart
        drive = self._level(reference.loadings @ mean) if reference.is_positive else np.ones(len(n))
        return Observation(sums, signal, drive, is_there & (np.abs(left) > 1))

    def _lean(self, u: Floats, precision: Floats) -> Floats:
        """How far the center of fast movements is from the mean of all, as factors.

        A user who sees the cursor pushes against any bias, so the mean of the estimates can't show it. But
        their hardest pushes are as hard in every direction, and are centered on the bias.
        """
        reference, sums, lag = self.reference, self.sums, self.reference.window
        readout, k = reference.readout, self.loadings.shape[1]
        if not (self.is_live and reference.is_balanced) or len(u) < 4 * lag or not sums.n_level.any():
            return np.zeros(k)
        if reference.is_positive:  # quiet channels are cut off at zero, which would skew the estimates
            precision = np.minimum(precision, reference.scale**2 / np.median(reference.scale**2 * self.noise))
        weights = self.loadings.T * precision
        infer = readout @ np.linalg.solve(weights @ self.loadings + np.eye(k), weights)
        estimates = (u - np.where(sums.n_level > 0, sums.u, self.offset)) @ infer.T
        # Counts are skewed themselves. Three windows that don't overlap share only the movement.
        before, now, after = estimates[: -2 * lag], estimates[lag:-lag], estimates[2 * lag :]
        squares = np.vecdot(before, after)
        weights = squares / (max(np.sum(readout**2), squares.mean() / 2) + TINY) - 1 - 2 / len(readout)
        return np.linalg.pinv(readout) @ (weights @ now) / len(now) * LEAN_GAIN

    def _merge(self, old: FactorSums, new: FactorSums, keep: float) -> FactorSums:
        is_known = (old.n_level > 0) & (new.n > 0)
        if not is_known.any():
            return old.plus(new, keep, keep)
        jumps = (new.u - old.u - np.vecdot(self.loadings, new.z - old.z)) ** 2
        chance = self.noise * (1 / (old.n_level + TINY) + 1 / (new.n + TINY)) + self.reference.wander[0]
        # Levels that many channels have left are soon forgotten. A channel that leaps starts over.
        shared = max(np.median((jumps / chance)[is_known]) / _MEDIAN_SQUARE - 2, 0) * chance
        own = keep * (jumps < LEAP**2 * (chance + shared))
        return old.plus(new, own, own / (1 + old.n_level * shared / self.noise))

    def solve(self) -> None:
        reference, is_dead = self.reference, self.silence.is_dead
        found, is_seen = self.sums.regress(reference), (self.sums.n > 0) & ~is_dead
        leeway = self._leeway(found)
        chance = found.loading_error
        found = found._replace(
            offset_error=found.offset_error + leeway[0],
            log_noise_error=found.log_noise_error + leeway[1],
            loading_error=found.loading_error + leeway[2][:, None],
        )
        if is_seen.any():
            found = Hypotheses(reference, found, is_seen).anchored(self.sums)
        hypotheses = Hypotheses(reference, found, is_seen)
        source, chances = hypotheses.sources(), hypotheses.chances
        is_own = source == np.arange(len(source))
        is_swapped, is_stable = (
            ~is_own & (source >= 0),
            is_own & ((chances[0] > 0.5 + hypotheses.upheaval) | ~is_seen),
        )

        as_fitted, ratio = is_stable | is_swapped, reference.scale[source] / reference.scale
        offset, loadings, noise = hypotheses.if_changed(chance + UNSEEN_WANDER * reference.wander[2][:, None])
        offset += np.vecdot(found.loadings - loadings, self.sums.z)
        self.offset = np.where(as_fitted, (reference.mean[source] - reference.mean) / reference.scale, offset)
        self.loadings = np.where(as_fitted[:, None], ratio[:, None] * reference.loadings[source], loadings)
        self.noise = np.where(as_fitted, ratio**2 * reference.noise[source], noise)
        self.offset_error = np.where(
            as_fitted | ~is_seen, 0, 1 / (1 / found.offset_error + 1 / hypotheses.sizes[0])
        )
        is_retuned = (chances[2:].sum(axis=0) > 0.5) | (source < 0)
        kinds = [State.SWAPPED, State.STABLE, State.RETUNED]
        self._describe(np.select([is_swapped, is_stable, is_retuned], kinds, State.RESCALED), source, found)

    def _leeway(self, found: Regression) -> Floats:
        """The variance, beyond chance, of a stable channel's offset, log noise and loadings: (3, channels).

        It grows when behavior keeps to a corner of the fit's, because tuning is not linear.
        """
        sums, readout, loadings = self.sums, self.reference.readout, self.reference.loadings
        mean = sums.n_level @ sums.z / (sums.n_level.sum() + TINY)
        corner = np.sum((readout @ mean) ** 2) / (np.sum(readout**2) + TINY)
        along, across = np.sum((loadings @ mean) ** 2), np.sum(found.offset**2 * (sums.n > 0))
        corner *= min(2 * along / (along + across + TINY), 1) ** 2  # drift alone also moves the mean
        corner, tuned = CURVATURE * max(corner - 0.02, 0), np.vecdot(loadings, loadings)
        offset, log_noise = LEAST_SHIFT**2 + corner * (tuned + 0.5), LEAST_LOG_NOISE**2 + 10 * corner
        turn = (LEAST_TURNS[self.reference.is_rooted] ** 2 + corner) * tuned / len(mean)
        return UNSEEN_WANDER * self.reference.wander + np.array(np.broadcast_arrays(offset, log_noise, turn))

    def _describe(self, state: np.ndarray, source: np.ndarray, found: Regression) -> None:
        """Set ``findings``."""
        reference, has_changed = self.reference, ~np.isin(state, [State.STABLE, State.SWAPPED])
        now, then = (total_variance(each.loadings, each.noise) for each in (self, reference))
        spread = np.sqrt(now / then)
        level = self._level(self.offset).clip(0) ** (1 + reference.is_rooted)
        gain = np.where(has_changed, level if reference.is_positive else spread, 1)
        is_drowned = now / self.noise - 1 < (then / reference.noise - 1) / 2
        state = np.where(is_drowned & has_changed & (np.maximum(gain, spread) > 1.2), State.NOISY, state)
        lengths = np.linalg.norm(self.loadings, axis=1) * np.linalg.norm(reference.loadings, axis=1)
        similarity = np.vecdot(self.loadings, reference.loadings) / (lengths + 1e-300)
        now, then = (
            ((each.loadings @ reference.readout.T) ** 2).sum(axis=1) / each.noise
            for each in (self, reference)
        )
        self.alignment = self._alignment(state, found)
        now = np.minimum(now, 2 * then.max()) * self.alignment
        self.findings = Findings.of(state, source, gain, similarity, now, then, self.silence)

    def _alignment(self, state: np.ndarray, found: Regression) -> float:
        """The share of the factors' variance that is surely on the fit's axes, directly or by landmark."""
        is_alive, is_swapped = ~self.silence.is_dead, state == State.SWAPPED
        if np.sum(is_swapped | (state == State.STABLE)) >= is_alive.sum() / 2:
            return 1.0
        rows, reference = is_alive & ~is_swapped & (state != State.NOISY), self.reference
        now, then = (each.loadings / np.sqrt(each.noise[:, None]) for each in (found, reference))
        importance = (reference.readout**2).sum(axis=0) + TINY
        directly, by_landmark = (
            _sureness(now[rows], each[rows], importance, is_swapped.mean())
            for each in (then, self.landmark.loadings)
        )
        return max(directly, self.landmark.alignment * by_landmark)

    def _level(self, u: Floats) -> Floats:
        """Standardized positive activity as a multiple of its mean in the fit."""
        return 1 + self.reference.scale * u / (self.reference.mean + TINY)


def _infer(evidence: Floats, information: Floats) -> tuple[Floats, Floats]:
    """The posterior means and covariance of factors whose own covariance is estimated from these bins."""
    whiten = power(information + 1e-6 * np.eye(len(information)), -0.5)
    white = evidence @ whiten
    variances, axes = np.linalg.eigh(white.T @ white / len(white))
    shrink = axes * (1 - 1 / variances.clip(1)) @ axes.T
    return white @ shrink @ whiten, whiten @ shrink @ whiten


def _sureness(new: Floats, old: Floats, importance: Floats, kept_elsewhere: float) -> float:
    """How well two sets of loadings fix each other's axes. By chance, k factors agree by k / channels."""
    if not len(new):
        return 0.0
    new, old = new - new.mean(axis=0), old - old.mean(axis=0)
    kept = (new * old).sum(axis=0) / np.sqrt((new**2).sum(axis=0) * (old**2).sum(axis=0) + TINY)
    kept = np.average(kept, weights=importance) ** 2
    chance = new.shape[1] / len(new) * (1 - kept) + TINY
    beyond = max(kept - 2 * chance, 0) + kept_elsewhere
    return float(beyond / (beyond + chance))
