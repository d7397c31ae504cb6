"""Two powers that keep a sequence's posterior honest.

Real neurons' errors last for many bins, so a chain that takes each bin as fresh evidence is too sure of
itself. One power weighs each bin's likelihood against the dynamics, and one widens the result.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from popcode.core.checks import Floats, Indices
from popcode.core.parallel import run_tiles, tile_rows
from popcode.core.softmax import normalize
from popcode.core.summaries import mass_above

from .motion import Motion
from .recursions import Series, TileWork

_EVIDENCE_LADDERS = (0.65, 0.4, 0.25, 0.15, 0.08, 0.04), (1.5, 2.2)
_POSTERIOR_RANGE = 0.1, 3.0
_CELLS, _STRETCHES = 2**22, 10
_LEVEL, _SLACK = 0.9, 0.015
_WORST_LOSS = 25.0  # so that a few samples in places never visited don't set the powers for all


class Powers(NamedTuple):
    """The exponents on each bin's likelihood, and on the resulting posterior."""

    evidence: float = 1.0
    posterior: float = 1.0


def temper(tile: Floats, power: float) -> None:
    """Raise rows of probabilities to a power and normalize them, in place."""
    if power != 1:
        _take_logs(tile)
        scaled_softmax(tile, power, tile)


def _take_logs(tile: Floats) -> None:
    with np.errstate(divide="ignore"):
        np.log(tile, out=tile)


def scaled_softmax(logs: Floats, power: float, out: Floats) -> None:
    """Write the normalized rows of ``exp(power × logs)`` to ``out``."""
    normalize(np.multiply(logs, power, out=out), np.zeros(logs.shape[1]))


def calibration_rows(known: np.ndarray, run_starts: Indices, n_points: int) -> tuple[Indices, Indices]:
    """Stretches of rows spread over a recording, few enough to decode often, and where their runs start."""
    most, rows = int(np.clip(_CELLS // n_points, 400, 20_000)), np.arange(len(known))
    if len(rows) > most:
        length, candidates = most // _STRETCHES, np.flatnonzero(known)
        firsts = candidates[np.arange(_STRETCHES) * len(candidates) // _STRETCHES]
        rows = np.unique((firsts[:, None] + np.arange(length)).clip(max=len(known) - 1))
    return rows, np.flatnonzero((np.diff(rows, prepend=-2) > 1) | np.isin(rows, run_starts))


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


def fit_powers(
    method: Callable[[Motion, Series, TileWork], Any],
    motion: Motion,
    log_likelihood: Floats,
    run_starts: Indices,
    truth: Indices,
) -> Powers:
    """The powers with the least log loss, among those whose 90% region holds about 90% of the truth.

    ``log_likelihood`` (rows, points) must be held out. ``truth`` is each row's point, or -1 if unknown.
    """

    def decode(power: float) -> _HeldOut:
        def fill(start: int, stop: int, tile: Floats) -> None:
            scaled_softmax(log_likelihood[start:stop], power, tile)

        store = np.empty_like(log_likelihood)
        method(motion, Series(*store.shape, run_starts, fill, store), lambda _, __, tile: _take_logs(tile))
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
