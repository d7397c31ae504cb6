"""The ridge prior's sums on a grid, where ``o`` and ``d`` are its variances across and along the ridge."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from ..core.checks import Floats
from ..core.grids import Axis, Grid
from ..core.naive_bayes import posterior as bayes_rule
from .gaussian import variance_of
from .grid import GridCues, deviations, sum_over_axes
from .percept import Percept

MAX_POINTS = 4096  # along an axis, since the prior is a matrix over each
# Smaller probabilities count as 0. Products of them would be subnormal numbers, which are very slow.
_NEGLIGIBLE = 1e-130


def ridge_on_grid(cues: GridCues, mu_p: Any, sigma_o: Any, sigma_d: Any) -> Percept:
    """The percept under a ridge prior, whose parameters may have a value for each axis."""
    space, n_cues = cues.space, cues.n_cues
    if max(space.shape) > MAX_POINTS:
        raise ValueError(f"The ridge prior takes up to {MAX_POINTS:,} points along an axis, but got {space}.")
    if n_cues == 2 and isinstance(space, Axis):
        log_prior = _log_prior_of_pair(space, mu_p, sigma_o, sigma_d)
        prior = _without_negligible(np.exp(log_prior - log_prior.max()))
        log_marginal = bayes_rule(log_prior, np.zeros(space.n))[1]
        return cues.percept(partial(_pair, space, log_prior, prior), log_marginal)
    if np.any(np.greater(sigma_o, sigma_d)):
        raise ValueError(
            f"On a grid, more than two cues or one axis need a sigma_d of at least sigma_o, but got "
            f"{sigma_d} and {sigma_o}."
        )
    settings = (np.broadcast_to(each, space.ndim) for each in (mu_p, sigma_o, sigma_d))
    log_ties = list(map(partial(_log_tie, n_cues), space.axes, *settings))
    to_source = [logsumexp(each + (n_cues - 1) * logsumexp(each, axis=0), axis=1)[None] for each in log_ties]
    n_centers = np.prod([each.shape[1] for each in log_ties])
    ties = [_without_negligible(np.exp(each)) for each in log_ties]
    return cues.percept(partial(_tied, space, log_ties, ties), sum_over_axes(to_source)[0], n_centers)


def _without_negligible(probability: Floats) -> Floats:
    return probability * (probability > _NEGLIGIBLE)


def _log_prior_of_pair(space: Axis, mu_p: float, sigma_o: float, sigma_d: float) -> Floats:
    """-(s_a - s_v)² / 4o - (s_a + s_v)² / 4d for each pair of points. It is symmetric."""
    s = space.difference(space.points, mu_p)
    across, along = abs(s[:, None] - s), abs(s[:, None] + s)
    log_prior = -((across / sigma_o) ** 2 + (along / sigma_d) ** 2) / 4
    if period := space.period:  # the two sources may be closer the other way around the circle
        other_way = -(((period - across) / sigma_o) ** 2 + ((period - along) / sigma_d) ** 2) / 4
        log_prior = np.maximum(log_prior, other_way)
    return log_prior


def _pair(space: Axis, log_prior: Floats, prior: Floats, cues: list[Floats]) -> tuple:
    """p(s_a | r) ∝ L_a(s_a) Σ L_v(s_v) prior(s_a, s_v). The sum is a matrix product."""
    (log_a, log_v), flat = cues, np.zeros(space.n)
    L_a, L_v = (_without_negligible(bayes_rule(each, flat)[0]) for each in cues)
    audio, visual = L_a * (L_v @ prior), L_v * (L_a @ prior)
    evidence = np.maximum(audio.sum(axis=1, keepdims=True), _NEGLIGIBLE)
    audio, visual = audio / evidence, visual / evidence
    from_a, from_v = deviations(space, space.mean(audio)), deviations(space, space.mean(visual))
    covariance = np.vecdot((L_a * from_a) @ prior, L_v * from_v) / evidence[:, 0]

    # Where the cues are so far apart that the negligible terms matter, the joint posterior is formed in logs.
    for i in np.flatnonzero(evidence < 1e20 * _NEGLIGIBLE):
        log_likelihood = np.add.outer(log_a[i], log_v[i]).reshape(1, -1)
        joint = bayes_rule(log_likelihood, log_prior.ravel())[0].reshape(prior.shape)
        audio[i], visual[i] = marginals = np.array([joint.sum(axis=1), joint.sum(axis=0)])
        from_a, from_v = deviations(space, space.mean(marginals))
        covariance[i] = from_a @ joint @ from_v
    return audio, visual, covariance[:, None]


def _log_tie(n_cues: int, axis: Axis, mu_p: float, sigma_o: float, sigma_d: float) -> Floats:
    """log K(s, z) = -s² / 2d - (s - z)² (1/o - 1/d) / 2, as (points, centers).

    The ridge prior is Σ_z Π_i K(s_i, z): each source is tied to a center z that may be anywhere. The sum is
    exact if every mean of the sources is among the centers, or if they are closer than the sd of z.
    """
    s, tie = axis.difference(axis.points, mu_p), 1 / variance_of(sigma_o) - 1 / variance_of(sigma_d)
    own_prior = -((s[:, None] / sigma_d) ** 2) / 2
    if tie == 0:
        return own_prior
    tie = min(tie, (1000 / axis.step) ** 2)  # a tighter one would magnify the rounding of the points
    if axis.period:
        centers = axis.start + np.linspace(0, axis.period, n_cues * axis.n, endpoint=False)
    else:
        sd = (n_cues * tie) ** -0.5
        step = max(axis.step / n_cues, 0.7 * sd)
        margin = np.ceil(7 * sd / step)
        centers = axis.start + step * np.arange(-margin, np.ptp(axis.points) / step + margin + 1)
    return own_prior - tie * deviations(axis, centers).T ** 2 / 2


def _tied(space: Grid, log_ties: list[Floats], ties: list[Floats], cues: list[Floats]) -> tuple:
    """`_through_center` by matrix products, and in logs where the negligible terms matter."""
    cues = [each - each.max(axis=1, keepdims=True) for each in cues]
    *results, log_evidence = _through_center(space, partial(_sum_by_product, ties), cues)
    for i in np.flatnonzero(~(log_evidence > np.log(1e20 * _NEGLIGIBLE))):
        exact = _through_center(space, partial(_sum_in_logs, log_ties), [each[[i]] for each in cues])
        for result, value in zip(results, exact, strict=False):
            result[i] = value[0]
    return tuple(results)


def _through_center(space: Grid, log_sum: Any, cues: list[Floats]) -> tuple:
    """p(s_i | r) ∝ L_i(s_i) Σ_z K(s_i, z) Π_others m_j(z), where m_j(z) = Σ_s L_j(s) K(s, z)."""
    messages = [log_sum(each) for each in cues]
    center, log_evidence = bayes_rule(sum(messages), np.zeros(messages[0].shape[1]))  # type: ignore[arg-type]
    sources = []
    for i, own in enumerate(cues):
        others = sum(each for j, each in enumerate(messages) if j != i)
        sources.append(bayes_rule(own + log_sum(others, back=True), np.zeros(space.size))[0])

    # Given the center, the sources are independent. Deviations are raised above 0 to pass through the logs.
    covariance = np.empty((len(center), space.ndim))
    for k, axis in enumerate(space.axes):
        points, lift, product = space.as_columns(space.points)[:, k], 2 * axis.n * axis.step, center
        for own, message, source in zip(cues[:2], messages, sources, strict=False):
            deviation = axis.difference(points, axis.mean(space.marginals(source)[k])[:, None])
            product = product * (np.exp(log_sum(own + np.log(deviation + lift)) - message) - lift)
        covariance[:, k] = product.sum(axis=1)
    return *sources, covariance, log_evidence


def _sum_by_product(ties: list[Floats], logs: Floats, back: bool = False) -> Floats:
    """log Σ exp(logs) K, from the points to the centers or ``back``, one axis at a time."""
    peak = logs.max(axis=1, keepdims=True)
    values = _without_negligible(np.exp(logs - peak)).reshape(-1, *(each.shape[back] for each in ties))
    for tie in ties:
        values = np.tensordot(values, tie, (1, int(back)))
    return np.log(values.reshape(len(logs), -1) + _NEGLIGIBLE**2) + peak


def _sum_in_logs(log_ties: list[Floats], logs: Floats, back: bool = False) -> Floats:
    """The same sum for one trial, with no underflow."""
    values = logs.reshape([each.shape[back] for each in log_ties])
    for log_tie in log_ties:
        lines = np.moveaxis(values, 0, -1)
        summed = [logsumexp(lines + column, axis=-1) for column in (log_tie if back else log_tie.T)]
        values = np.stack(summed, axis=-1)
    return values.reshape(1, -1)
