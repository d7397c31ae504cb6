"""Fits the powers of `tempering` on held-out stretches of the training data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from ...core.activity import Activity
from ...core.checks import Floats, Indices
from ...core.parallel import run_tiles, tile_rows
from ...core.posterior import mass_above
from .chain import Chain
from .motion import Motion
from .recursions import Series, TileWork
from .tempering import Powers, scaled_softmax, take_logs

_EVIDENCE_LADDERS = (0.65, 0.4, 0.25, 0.15, 0.08, 0.04), (1.5, 2.2)
_POSTERIOR_RANGE = 0.1, 3.0
_CELLS, _STRETCHES = 2**22, 10
_LEVEL, _SLACK = 0.9, 0.015
_WORST_LOSS = 25.0  # so that a few samples in places never visited don't set the powers for all


class Stretch(NamedTuple):
    """Consecutive rows, with a motion and likelihoods that were learned without them."""

    motion: Motion
    log_likelihood: Floats
    run_starts: Indices
    truth: Indices  # each row's point, or -1 if it is not known


def hold_out(
    activity: Activity,
    seconds: Floats,
    path: Floats,
    run_starts: Indices,
    folds: Indices,
    decoders: dict[int, Any],
    chains: dict[int, Chain],
) -> list[Stretch]:
    """Stretches spread over a recording, few enough to decode often.

    ``decoders`` and ``chains`` are, for each fold, those learned without it.
    """
    known, space = ~np.isnan(path.sum(axis=1)), next(iter(chains.values())).space
    candidates, most = np.flatnonzero(known), int(np.clip(_CELLS // space.size, 400, 20_000))
    n = min(_STRETCHES, len(candidates) // 20 + 1)
    firsts = candidates[np.arange(n) * len(candidates) // n]
    spans = list(map(np.arange, firsts, np.minimum(firsts + most // n, [*firsts[1:], len(path)])))
    picked = np.split(activity.pick(np.concatenate(spans)), np.cumsum([len(each) for each in spans]))
    stretches = []
    for rows, x in zip(spans, picked, strict=False):
        usual = np.bincount(folds[rows][known[rows]]).argmax()
        own, log_likelihood = np.where(known[rows], folds[rows], usual), np.empty((len(rows), space.size))
        for fold in np.unique(own):
            mine = own == fold
            log_likelihood[mine] = decoders[fold].log_likelihood(x[mine], seconds[rows[mine]])
        starts = np.flatnonzero(np.isin(rows, run_starts) | (rows == rows[0]))
        truth = np.where(known[rows], space.index(np.nan_to_num(path[rows])), -1)
        stretches.append(Stretch(chains[int(usual)].motion, log_likelihood, starts, truth))
    return stretches


class _HeldOut:
    """Held-out log posteriors, (rows, points), and how well they do when raised to exp(``log_power``)."""

    def __init__(self, log_posterior: Floats, truth: Indices) -> None:
        self.log_posterior, self.truth = log_posterior, truth
        self.best = minimize_scalar(self.loss, bounds=np.log(_POSTERIOR_RANGE), options={"xatol": 0.05})

    def loss(self, log_power: float) -> float:
        own = self._each_row(log_power, lambda tile, truth: tile[np.arange(len(tile)), truth])
        return -np.log(own + np.exp(-_WORST_LOSS)).mean()

    def coverage(self, log_power: float) -> float:
        above, tied = self._each_row(log_power, mass_above).T
        return ((_LEVEL - above) / np.maximum(tied, 1e-300)).clip(0, 1).mean()

    def power(self) -> float:
        """The power with the least loss, moved if need be until the region covers about its level."""
        log_power, covered = self.best.x, self.coverage(self.best.x)
        wanted = np.clip(covered, _LEVEL - _SLACK, _LEVEL + _SLACK)
        limit = log_power + 0.7 * np.sign(covered - wanted)
        if wanted != covered and (self.coverage(limit) - wanted) * (covered - wanted) < 0:
            log_power = brentq(lambda x: self.coverage(x) - wanted, log_power, limit, xtol=0.01)
        return float(np.exp(log_power))

    def _each_row(self, log_power: float, measure: Callable[[Floats, Indices], Floats]) -> Floats:
        def work(start: int, stop: int) -> Floats:
            tile = np.empty_like(self.log_posterior[start:stop])
            scaled_softmax(self.log_posterior[start:stop], np.exp(log_power), tile)
            return measure(tile, self.truth[start:stop].clip(0))

        parts = run_tiles(work, len(self.truth), tile_rows(self.log_posterior.shape[1]))
        return np.concatenate(parts)[self.truth >= 0]


def fit_powers(method: Callable[[Motion, Series, TileWork], Any], stretches: list[Stretch]) -> Powers:
    """The powers with the least log loss, among those whose 90% region holds about 90% of the truth."""
    truth = np.concatenate([each.truth for each in stretches])
    ends = np.cumsum([len(each.truth) for each in stretches])

    def decode(power: float) -> _HeldOut:
        store = np.concatenate([each.log_likelihood for each in stretches])

        def fill(start: int, stop: int, tile: Floats) -> None:
            scaled_softmax(tile, power, tile)

        def work(index: int, _: int) -> None:
            stretch, part = stretches[index], np.split(store, ends)[index]
            series = Series(len(part), part.shape[1], stretch.run_starts, fill, part)
            method(stretch.motion, series, lambda _, __, tile: take_logs(tile))

        run_tiles(work, len(stretches), 1)
        return _HeldOut(store, truth)

    power, best = 1.0, decode(1.0)
    for ladder in _EVIDENCE_LADDERS:
        for rung in ladder:
            if (other := decode(rung)).best.fun > best.best.fun - 1e-3:
                break
            power, best = rung, other
        if power != 1:
            break
    return Powers(power, best.power())
