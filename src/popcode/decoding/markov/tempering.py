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

_EVIDENCE_RANGE, _POSTERIOR_RANGE = np.log([0.05, 2.5]), np.log([0.1, 3.0])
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
        with np.errstate(divide="ignore"):
            np.log(tile, out=tile)
        scaled_softmax(tile, power, tile)


def scaled_softmax(logs: Floats, power: float, out: Floats) -> None:
    normalize(np.multiply(logs, power, out=out), np.zeros(logs.shape[1]))


def calibration_rows(known: np.ndarray, run_starts: Indices, n_points: int) -> tuple[Indices, Indices]:
    """Stretches of rows spread over a recording, few enough to decode often, and where their runs start."""
    most, rows = int(np.clip(_CELLS // n_points, 400, 20_000)), np.arange(len(known))
    if len(rows) > most:
        length, candidates = most // _STRETCHES, np.flatnonzero(known)
        firsts = candidates[np.arange(_STRETCHES) * len(candidates) // _STRETCHES]
        rows = np.unique((firsts[:, None] + np.arange(length)).clip(max=len(known) - 1))
    return rows, np.flatnonzero((np.diff(rows, prepend=-2) > 1) | np.isin(rows, run_starts))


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
    log_posterior = np.empty_like(log_likelihood)
    known = truth >= 0

    def take_logs(start: int, stop: int, tile: Floats) -> None:
        with np.errstate(divide="ignore"):
            np.log(tile, out=tile)

    def decode(log_power: float) -> None:
        def fill(start: int, stop: int, tile: Floats) -> None:
            scaled_softmax(log_likelihood[start:stop], np.exp(log_power), tile)

        method(motion, Series(*log_posterior.shape, run_starts, fill, log_posterior), take_logs)

    def masses(log_power: float) -> Floats:
        """The probability of points more probable than the truth, and of those as probable."""

        def work(start: int, stop: int) -> Floats:
            tile = np.empty_like(log_posterior[start:stop])
            scaled_softmax(log_posterior[start:stop], np.exp(log_power), tile)
            own = tile[np.arange(stop - start), truth[start:stop]]
            return np.column_stack([own, mass_above(tile, truth[start:stop].clip(0))])

        return np.concatenate(run_tiles(work, len(truth), tile_rows(log_posterior.shape[1])))[known].T

    def loss(log_power: float) -> float:
        return -np.log(masses(log_power)[0] + np.exp(-_WORST_LOSS)).mean()

    def coverage(log_power: float) -> float:
        _, above, tied = masses(log_power)
        return ((_LEVEL - above) / np.maximum(tied, 1e-300)).clip(0, 1).mean()

    def best_posterior_power() -> Any:
        return minimize_scalar(loss, bounds=_POSTERIOR_RANGE, options={"xatol": 0.05})

    def least_loss(log_power: float) -> float:
        decode(log_power)
        return best_posterior_power().fun

    evidence = minimize_scalar(least_loss, bounds=_EVIDENCE_RANGE, options={"xatol": 0.25}).x
    decode(evidence)
    posterior = best_posterior_power().x
    covered = coverage(posterior)
    wanted = np.clip(covered, _LEVEL - _SLACK, _LEVEL + _SLACK)
    limit = posterior + 0.7 * np.sign(covered - wanted)
    if wanted != covered and (coverage(limit) - wanted) * (covered - wanted) < 0:
        posterior = brentq(lambda x: coverage(x) - wanted, posterior, limit, xtol=0.01)
    return Powers(float(np.exp(evidence)), float(np.exp(posterior)))
