"""The likelihood of unsorted spikes (Kloosterman et al. 2014; Deng et al. 2015), and how it is learned.

With λ_e(m, s) the rate of spikes with the mark m on electrode e, and Λ_e(s) that of all its spikes,

    log L(s) = Σ_spikes log λ_e(m, s) - T Σ_e Λ_e(s)

Here a spike has the shares r_k(m) in its electrode's clusters, and cluster k has the field f_k(s). Each field
counts only as far as it repeats in held-out data, which is its reliability w_k:

    log λ_e(m, s) = Σ_k r_k(m) w_k log f_k(s)        Λ_e(s) = Σ_k w_k f_k(s)

An electrode's rate also swings with speed and arousal. So calibration pools this likelihood with that of the
marks alone, Σ_spikes Σ_k r_k w_k log(f_k / Λ_e). Both are sums over spikes, and hold for any window's length.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ..core.checks import Floats, Indices
from ..core.naive_bayes import safe_log
from ..core.parallel import allocate, run_tiles, tile_rows
from ..core.spaces import Space
from ..kernels.likelihood import multiply_sparse
from .calibration import LEAST_HELD_OUT_ROWS, MOST_HELD_OUT_CELLS, HeldOut, inverse_temperatures
from .mark_clusters import MarkClusters, most_clusters
from .smoothing import SHARES, QuasiCounts, Smoothing, choose_occupancy, climb, extents
from .statistics import over_points, ratio
from .training import MAX_SUM_CELLS, spread_evenly

POISSON, MARKS_ALONE = np.eye(2)  # the inverse temperatures that give one likelihood or the other
_LEAST_RELIABILITY = 0.01
_JOINED = 0.25  # seconds, up to which calibration joins short rows
_SEARCHED_CLUSTERS = 128  # the most telling ones choose the smoothing for all


class Marked(NamedTuple):
    """Rows of unsorted spikes, numbered as a fit numbers its electrodes.

    ``seconds``, (rows, electrodes), is 0 where an electrode was not recorded. Then come, for each spike in
    the order of the rows, its row, its electrode, and where in ``marks`` its own is.
    """

    seconds: Floats
    rows: Indices
    electrodes: Indices
    spikes: Indices
    marks: Floats

    def joined(self, is_first: np.ndarray) -> "Marked":
        """With each row joined to the one before, unless it ``is_first``."""
        seconds = np.add.reduceat(self.seconds, np.flatnonzero(is_first))
        return self._replace(seconds=seconds, rows=(is_first.cumsum() - 1)[self.rows])

    def take(self, rows: Indices) -> "Marked":
        """The rows with these rising numbers."""
        kept = np.isin(self.rows, rows)
        own = rows.searchsorted(self.rows[kept])
        return Marked(self.seconds[rows], own, self.electrodes[kept], self.spikes[kept], self.marks)


@dataclass(frozen=True)
class MarkedModel:
    """What a fit found. Its size does not grow with the training spikes.

    Attributes
    ----------
    clusters : MarkClusters
    rates : (clusters, points) array
        The fields in Hz.
    reliability : (clusters,) array
    inverse_temperatures : (2,) array
        Those of the Poisson likelihood, and of the marks alone.
    occupancy, reached : (points,) arrays
        The empirical prior, and the uniform one over the places that training came near.
    """

    clusters: MarkClusters
    rates: Floats
    reliability: Floats
    inverse_temperatures: Floats
    occupancy: Floats
    reached: Floats

    def by_electrode(self, rates: Floats) -> Floats:
        """The (electrodes, points) sums of (clusters, points) rates."""
        return np.add.reduceat(rates, self.clusters.bounds[:-1])

    @cached_property
    def least_rates(self) -> Floats:
        """Each electrode's rate where it is lowest."""
        return self.by_electrode(self.rates).min(axis=1)

    @cached_property
    def weights(self) -> Floats:
        """What a whole spike in each cluster adds to the log-likelihood; then, a second of each electrode."""
        (of_poisson, of_marks), reliability = self.inverse_temperatures, self.reliability[:, None]
        ground = self.by_electrode(reliability * self.rates)
        spikes = (of_poisson + of_marks) * np.log(self.rates) - of_marks * np.log(ground)[
            self.clusters.electrode
        ]
        return np.vstack([reliability * (spikes - spikes.max(axis=1, keepdims=True)), -of_poisson * ground])

    def log_likelihood(self, X: Marked) -> Floats:
        """(rows, points), up to a constant in each row."""
        weights, out = self.weights, allocate(len(X.seconds), self.rates.shape[1])

        def score(start: int, stop: int) -> None:
            own, counts = slice(*X.rows.searchsorted([start, stop])), np.zeros((stop - start, len(weights)))
            self.clusters.add(X.marks, X.spikes[own], X.electrodes[own], X.rows[own] - start, counts)
            counts[:, self.clusters.size :] = X.seconds[start:stop]
            if 20 * (own.stop - own.start) < counts.size or len(counts) < 4:
                multiply_sparse(counts, weights, np.empty(len(weights) + 4, np.uint32), out[start:stop])
            else:
                np.matmul(counts, weights, out=out[start:stop])

        run_tiles(score, len(out), max(2 * tile_rows(len(weights)), 128))
        return out


class MarkedFit:
    """Learns models from the sums of each fold, so that a fold is left out by subtraction."""

    def __init__(self, X: Marked, space: Space, points: Indices, folds: Indices, n_folds: int) -> None:
        self.X, self.space, self.points, self.folds = X, space, points, folds
        n_electrodes, cells, n_cells = X.seconds.shape[1], folds * space.size + points, n_folds * space.size
        if n_electrodes * n_cells > (limit := MAX_SUM_CELLS // most_clusters(n_electrodes)):
            raise ValueError(
                f"{n_electrodes:,} electrodes × {space.size:,} points × {n_folds} folds is too large for "
                f"memory; the limit is {limit:,}. Use a coarser grid."
            )
        order = np.argsort(X.electrodes, kind="stable")
        parts = np.split(order, X.electrodes[order].searchsorted(np.arange(1, n_electrodes)))
        self.clusters = MarkClusters.learn(
            X.marks, [(X.spikes[own], points[X.rows[own]]) for own in parts], space
        )

        def by_fold(sums: Floats) -> Floats:
            return sums.reshape(n_folds, space.size, -1).transpose(0, 2, 1).copy()

        seen = np.zeros((n_cells, self.clusters.size))
        self.seen = by_fold(self.clusters.add(X.marks, X.spikes, X.electrodes, cells[X.rows], seen))
        self.all_seen = self.seen.sum(axis=0)
        self.seconds = by_fold(np.column_stack([np.bincount(cells, own, n_cells) for own in X.seconds.T]))
        self.visits = np.bincount(cells, minlength=n_cells).reshape(n_folds, -1).astype(np.float64)
        visited = np.flatnonzero(self.visits.any(axis=1)).tolist()
        self.held_out: list[int] = visited if len(visited) > 1 else []

        visits = self.visits[self.held_out]
        self.occupancy = choose_occupancy(space, self.visits.sum(axis=0) - visits, visits)
        self.telling = np.arange(self.clusters.size)
        if self.clusters.size > _SEARCHED_CLUSTERS:
            usual = Smoothing(space, np.median(SHARES) * extents(space))
            self.telling = np.argsort(self._repeats(usual, self.telling)[1])[-_SEARCHED_CLUSTERS:]
        score = cache(lambda steps: self.held_out_nats(SHARES[list(steps)] * extents(space)))
        self.smoothing = Smoothing(space, climb(score, len(space.shape)) * extents(space))

    def held_out_nats(self, widths: Floats) -> float:
        """How much better than flat ones the fields of these widths place each fold's spikes."""
        return float(self._repeats(Smoothing(self.space, widths), self.telling)[1].sum())

    def models(self, calibrate: bool) -> tuple[MarkedModel, dict[int, MarkedModel]]:
        """The model of all rows and, if it is calibrated, those that each lack a fold."""
        everyone = np.arange(self.clusters.size)
        if not (calibrate and self.held_out):
            return self._model(None, np.ones(len(everyone))), {}
        reliability = self._repeats(self.smoothing, everyone)[0]
        without = {fold: self._model(fold, reliability) for fold in self.held_out}
        beta = inverse_temperatures(self._score_held_out(without))
        return replace(self._model(None, reliability), inverse_temperatures=beta), {
            fold: replace(model, inverse_temperatures=beta) for fold, model in without.items()
        }

    def _model(self, without: int | None, reliability: Floats) -> MarkedModel:
        rates = self._fields(self.smoothing, np.arange(self.clusters.size), without)
        visits = _all_but(self.visits, without)
        reached = np.clip(2 * self.smoothing.neighborhood(visits), 1e-4, 1)
        return MarkedModel(
            self.clusters, rates, reliability, POISSON, self.occupancy(visits), reached / reached.sum()
        )

    def _fields(self, smoothing: Smoothing, which: Indices, without: int | None) -> Floats:
        """Some clusters' rates in Hz, (clusters, points). None is zero."""
        seen = np.maximum(self.all_seen[which] - (0 if without is None else self.seen[without, which]), 0)
        seconds = _all_but(self.seconds, without)[self.clusters.electrode[which]]
        mean, one = ratio(over_points(seen), over_points(seconds)) + 1e-12, np.ones(1)
        return smoothing.smooth(QuasiCounts(seen, mean * seconds, mean, one, one))

    def _repeats(self, smoothing: Smoothing, which: Indices) -> tuple[Floats, Floats]:
        """Some clusters' reliability, and the nats that their fields, raised to it, win on held-out spikes.

        The reliability is the mean log rate at the held-out spikes, over what the field itself would have it
        be. Both count from the mean log rate over the held-out time, so a rate that drifts doesn't matter.
        """
        held_out, found, expected = [], np.zeros(len(which)), np.zeros(len(which))
        for fold in self.held_out:
            visited = np.flatnonzero(self.visits[fold])
            seen, rates = self.seen[fold, which][:, visited], self._fields(smoothing, which, fold)[:, visited]
            time = self.seconds[fold][self.clusters.electrode[which]][:, visited]
            time = ratio(time, over_points(time))
            logs = np.log(rates)
            logs -= np.vecdot(logs, time)[:, None]
            found += np.vecdot(seen, logs)
            expected += seen.sum(axis=1) * ratio(np.vecdot(time * rates, logs), np.vecdot(time, rates))
            held_out.append((seen.sum(axis=1), time, logs))
        reliability = ratio(found, expected).clip(_LEAST_RELIABILITY, 1)
        nats = reliability * found
        for n_spikes, time, logs in held_out:
            nats -= n_spikes * np.log(np.vecdot(time, np.exp(reliability[:, None] * logs)) + 1e-300)
        return reliability, nats

    def _score_held_out(self, without: dict[int, MarkedModel]) -> HeldOut:
        """Evenly spread rows, each under the two likelihoods that were learned without its fold.

        Short rows at one point are joined first. Alone they would hide that spikes come in bursts.
        """
        lengths = self.X.seconds.max(axis=1)
        block = np.arange(len(lengths)) // max(int(_JOINED / max(lengths.mean(), 1e-9)), 1)
        is_first = np.count_nonzero(np.diff([self.points, self.folds, block], prepend=-1), axis=0) > 0
        joined, firsts = self.X.joined(is_first), np.flatnonzero(is_first)
        rows = spread_evenly(
            np.arange(len(firsts)), max(MOST_HELD_OUT_CELLS // self.space.size, LEAST_HELD_OUT_ROWS)
        )
        points, folds, weights = (
            self.points[firsts[rows]],
            self.folds[firsts[rows]],
            np.diff(firsts, append=len(lengths))[rows],
        )
        scores, log_priors = (
            np.empty((2, len(rows), self.space.size), np.float32),
            np.zeros(self.visits.shape),
        )
        for fold, model in without.items():
            own = np.flatnonzero(folds == fold)
            X, log_priors[fold] = joined.take(rows[own]), safe_log(model.occupancy)
            for candidate, beta in zip(scores, (POISSON, MARKS_ALONE), strict=True):
                logs = replace(model, inverse_temperatures=beta).log_likelihood(X)
                candidate[own] = logs - logs[np.arange(len(own)), points[own], None]
        n_spikes = np.bincount(joined.rows, minlength=len(firsts))[rows].astype(np.float64)
        return HeldOut(scores, log_priors, points, folds, weights / weights.mean(), n_spikes)


def _all_but(sums: Floats, fold: int | None) -> Floats:
    """The total over the first axis, less one fold's part."""
    return sums.sum(axis=0) if fold is None else np.maximum(sums.sum(axis=0) - sums[fold], 0)
