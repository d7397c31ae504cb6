"""What may have happened to a channel, given its regression on the factors.

It may be stable, rescaled, partly or wholly retuned, or another channel. How common each of these is, and how
large changes are, is learned across channels. So one odd channel needs much evidence, and a drift that many
share needs little from each.
"""

import numpy as np
from scipy.linalg import polar
from scipy.special import logsumexp, softmax

from ...core.checks import Floats, Indices
from .factor_model import TINY, FactorReference, FactorSums, Regression, power
from .tracker import log_normal, log_student, match_channels

# Stable, rescaled, and then retuned, with these correlations between the old loadings and the new.
CORRELATIONS = np.array([1, 1, 0.97, 0.85, 0.5, 0])
PRIOR_COUNTS = np.array([6, 1, 0.25, 0.25, 0.25, 0.25])
BALANCED = 0.2  # a cursor stays on its screen, so a velocity's mean varies that much less than chance has it
GAIN_SD = 0.4  # of the loadings' size in a channel that has changed, beside that of its noise


class Hypotheses:
    """How well each of `CORRELATIONS` explains each channel.

    Under a correlation ρ, loadings are ``gain * ρ * old + √(1 - ρ²) * a draw from all channels' loadings``.

    Attributes
    ----------
    chances : (hypotheses, channels) array
    upheaval : float
        Near 1 if nearly no channel is stable, and near 0 if half are.
    sizes : (2, 1) array
        The variances of the offset and of the log noise, among channels that are not stable.
    """

    def __init__(self, reference: FactorReference, found: Regression, is_seen: np.ndarray) -> None:
        self.reference, self.found, self.is_seen = reference, found, is_seen
        of_loadings = self._score_loadings()
        changes = np.array([found.offset, np.log(found.noise / reference.noise)])
        errors = np.array([found.offset_error, found.log_noise_error])
        same_level = log_student(changes, errors).sum(axis=0)
        self.sizes, counts = np.ones((2, 1)), PRIOR_COUNTS
        for _ in range(12):  # expectation-maximization
            new_level = log_normal(changes, errors + np.maximum(self.sizes, 3 * errors)).sum(axis=0)
            any_level = np.logaddexp(same_level + np.log(0.3), new_level + np.log(0.7))
            self.scores = of_loadings + np.array([same_level, new_level, *[any_level] * (len(counts) - 2)])
            self.scores += np.log(counts / counts.sum())[:, None]
            self.chances = softmax(self.scores, axis=0)
            counts, changed = self.chances @ is_seen + PRIOR_COUNTS, (1 - self.chances[0]) * is_seen
            self.sizes = ((changes**2 - errors).clip(0) @ changed + 1)[:, None] / (changed.sum() + 2)
        self.upheaval = ((1 - self.chances[0]) @ is_seen / max(is_seen.sum(), 1)) ** 4

    def _score_loadings(self) -> Floats:
        """The log-likelihood of the loadings under each hypothesis, with the gain integrated out."""
        found, old, rho = self.found, self.reference.loadings, CORRELATIONS[:, None, None]
        has_changed = np.arange(len(rho))[:, None] > 0
        size, lengths = np.sqrt(found.noise / self.reference.noise), np.vecdot(old, old)
        strength = (0.7 * lengths / (lengths.mean() + TINY) + 0.3) * size**2
        self._spread = (1 - rho**2) * np.mean(old**2, axis=0) * strength[:, None]
        centers = rho * old * np.where(has_changed, size, 1)[..., None]
        variances, left = found.loading_error + self._spread, found.loadings - centers
        pull, stiffness = (np.vecdot(centers / variances, each) for each in (left, centers))
        slack = has_changed * GAIN_SD**2
        gains = pull * slack / (1 + slack * stiffness)
        self._centers = centers * (1 + gains[..., None])
        return log_normal(left, variances).sum(axis=2) + (pull * gains - np.log1p(slack * stiffness)) / 2

    def if_changed(self, loading_error: Floats) -> tuple[Floats, Floats, Floats]:
        """The posterior means of the offsets, loadings and noise, given that a channel is not stable."""
        found, belief = self.found, self._spread / (self._spread + loading_error)
        means = self._centers + belief * (found.loadings - self._centers)
        loadings = np.einsum("hi,hik->ik", softmax(self.scores[1:], axis=0), means[1:])
        in_offset, in_noise = self.sizes / (
            self.sizes + np.array([found.offset_error, found.log_noise_error])
        )
        return (
            in_offset * found.offset,
            loadings,
            found.noise**in_noise * self.reference.noise ** (1 - in_noise),
        )

    def sources(self) -> Indices:
        """`match_channels`, where a channel that is another one is that one unchanged."""
        reference, mean, scale = self.reference, self.reference.mean, self.reference.scale
        rows = np.flatnonzero((self.chances[0] < 0.99) & self.is_seen)
        found, ratio = Regression(*(each[rows] for each in self.found)), scale / scale[rows, None]
        offsets = found.offset[:, None] - (mean - mean[rows, None]) / scale[rows, None]
        noises = np.log(found.noise[:, None] / (ratio**2 * reference.noise))
        as_other = log_normal(offsets, found.offset_error[:, None] + ratio**2 * reference.wander[0])
        as_other += log_normal(noises, found.log_noise_error[:, None] + reference.wander[1])
        precision, old = 1 / found.loading_error, reference.loadings
        as_other += ratio * (found.loadings * precision @ old.T) - ratio**2 * (precision @ old.T**2) / 2
        as_other += log_normal(found.loadings, found.loading_error).sum(axis=1, keepdims=True)
        scores = np.full((len(mean), len(mean)), -1e300)
        scores[rows] = as_other
        np.fill_diagonal(scores, logsumexp(self.scores[:-1], axis=0))
        unmatched = np.where(self.is_seen, self.scores[-1], -1e200)
        # In an upheaval, some other channel's past often fits by chance.
        n_changed = (1 - self.chances[0]) @ self.is_seen
        return match_channels(scores, unmatched, n_changed / (1.001 - self.upheaval) ** 2)

    def anchored(self, sums: FactorSums) -> Regression:
        """The regression, with what activity alone leaves open fixed: the factors' axes, sizes and zero.

        Stable channels decide. In an upheaval, when nearly none is left, behavior is taken to be as it was in
        the fit, unless the factors' variances show that it is novel.
        """
        found, reference, is_seen = self.found, self.reference, self.is_seen
        upheaval = self.upheaval
        weights = is_seen * (self.chances[0] + 0.1 * self.chances[1] + 0.02 + upheaval)
        new, old = (each.loadings * np.sqrt(weights / each.noise)[:, None] for each in (found, reference))
        turn = _least_turn(new, old, weights / found.noise @ found.loading_error)

        covariance, back = sums.zz.sum(axis=0) / sums.n.sum(), np.linalg.pinv(turn)
        changes = np.log((back @ covariance @ back.T).diagonal() + 0.01) ** 2
        novelty = max(np.average(changes, weights=(reference.readout**2).sum(axis=0) + TINY) - 0.2, 0)
        if not reference.is_balanced:  # how hard a user pushes depends on the decoder, so it is no yardstick
            root = power(covariance, 0.5)
            turn += upheaval * np.exp(-8 * novelty) * (root @ polar((new @ root).T @ old)[0] - turn)

        # Loadings that have kept little of the fit's say little about the axes, which then stay as they are.
        rotation, stretch = polar(turn, "left")
        kept = np.sum(new @ turn * old) / (np.linalg.norm(new @ turn) * np.linalg.norm(old) + TINY)
        pull = max(kept**4, (1 - upheaval) ** 8)
        turn = stretch @ polar(pull * rotation + (1 - pull) * np.eye(len(turn)))[0]

        zero = self._zero(sums, upheaval, (1 - upheaval) ** 8 + novelty)
        return found._replace(loadings=found.loadings @ turn, offset=found.offset + found.loadings @ zero)

    def _zero(self, sums: FactorSums, upheaval: float, freedom: float) -> Floats:
        """Where the factors' zero is now. ``freedom`` is the variance of their mean if behavior has changed.

        A shift along the loadings is either drift or behavior. The shifts across them say how much drift
        there is, and so how much of it could be along them.
        """
        found, loadings = self.found, self.found.loadings
        drift = np.maximum(1 - self.chances[0], upheaval) * self.sizes[0]
        weights = loadings.T * (self.is_seen / (found.offset_error + drift))
        unsure = np.linalg.inv(weights @ loadings + np.eye(len(weights)))
        zero = -unsure @ weights @ found.offset
        behavior = np.average(sums.z + sums.lean, axis=0, weights=self.is_seen * sums.n_level + TINY) - zero
        usual = 0.03**2 + 4 / (np.median(sums.n_level[self.is_seen]) + 1)
        usual *= BALANCED if self.reference.is_balanced else 1
        spreads = np.array([[usual], [usual + freedom]]) + unsure.diagonal()
        chances = softmax(log_normal(behavior, spreads) + np.log([[0.9], [0.1]]), axis=0)
        return zero + behavior * (chances * unsure.diagonal() / spreads).sum(axis=0)


def _least_turn(new: Floats, old: Floats, errors: Floats) -> Floats:
    """The matrix that brings ``new`` loadings nearest to ``old`` while giving them the same size.

    Least squares would shrink them as channels retune. Factors that have large ``errors`` stay as they are.
    """
    whiten, color = power(new.T @ new, -0.5), power(old.T @ old + np.diag(errors) / 2, 0.5)
    turn = whiten @ polar(whiten @ new.T @ old @ color)[0] @ color
    doubt = errors / (errors + (old**2).sum(axis=0))
    return turn + np.maximum.outer(doubt, doubt) * (np.eye(len(turn)) - turn)
