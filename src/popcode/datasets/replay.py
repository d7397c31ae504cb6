"""A simulated session on a maze: running, and then a rest with bursts, some of which replay a route."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices, check_count
from ..core.directed import DirectedTrack
from ..core.routes import Route
from ..core.track import Track
from ..recordings.spikes import Spikes

_W_MAZE = [[0, 80], [0, 0], [-35, 0], [-35, 80], [35, 0], [35, 80]], [[0, 1], [1, 2], [2, 3], [1, 4], [4, 5]]
_BIN, _RUNNING_SPEED, _N_LAPS = 0.1, 30.0, 30
_FIELD_SD, _PEAK, _BASELINE, _OTHER_WAY = 8.0, 20.0, 0.1, 0.2  # cm, Hz, Hz, and a share of the peak
_TICK, _BURST_GAIN = 0.001, 8.0


@dataclass(frozen=True, eq=False, repr=False)
class ReplaySession:
    """Place cells on a W maze, in seconds and centimeters.

    Attributes
    ----------
    track : Track
    spikes : Spikes
        Those of the whole session.
    X, y, times : (bins, cells), (bins, 2) and (bins,) arrays
        The counts, the position and each bin's center, while the animal runs from time 0.
    duration : float
        The seconds in a bin.
    rest : (start, stop)
    events : DataFrame
        The truth about each burst: ``start``, ``stop``, ``is_replay`` and, for a replay, its ``route``,
        ``direction``, ``order`` and ``speed``, as `popcode.replay.score_events` defines them.
    """

    track: Track
    spikes: Spikes
    X: np.ndarray
    y: Floats
    times: Floats
    duration: float
    rest: tuple[float, float]
    events: pd.DataFrame


def simulate_replay(n_events: int = 40, n_neurons: int = 60, *, random_state: Any = 0) -> ReplaySession:
    """Simulate running on a W maze, and a rest in which every other burst is a replay.

    Each cell has one field, and prefers a running direction. A replay covers the middle 80% of a route at
    6 to 14 m/s. In the other bursts, the same cells fire in no order.
    """
    rng, track = np.random.default_rng(random_state), Track(*_W_MAZE)
    states = DirectedTrack(track)
    centers = np.linspace(0, track.size - 1, check_count("n_neurons", n_neurons)).astype(int)
    fields = _PEAK * np.exp(-0.5 * (track.distances[:, centers] / _FIELD_SD) ** 2)
    prefers_forward = np.arange(n_neurons) % 2 == 0
    shares = np.where(prefers_forward, 1, _OTHER_WAY), np.where(prefers_forward, _OTHER_WAY, 1)
    rates = _BASELINE + np.vstack([fields * share for share in shares])  # (states, cells)

    laps = [way for lap in range(_N_LAPS // 2) for way in _there_and_back(track.routes[lap % 2])]
    run = np.concatenate([states.along(way)[_passing(way, 0, 1, _RUNNING_SPEED * _BIN)] for way in laps])
    X = rng.poisson(rates[run] * _BIN)
    rest = len(run) * _BIN, len(run) * _BIN + 2.0 * (check_count("n_events", n_events) + 1)
    quiet = rng.poisson(np.full((1, n_neurons), 3 * _BASELINE * (rest[1] - rest[0])))
    parts, events = [_spike_times(X, 0, _BIN, rng), _spike_times(quiet, rest[0], rest[1] - rest[0], rng)], []

    for k in range(n_events):
        route, direction = track.routes[rng.integers(len(track.routes))], rng.choice([1, -1])
        way, order = _there_and_back(route)[int(direction < 0)], rng.choice(["forward", "reverse"])
        passed = states.along(way) if order == "forward" else states.along(way.reversed())[::-1]
        speed, start = rng.uniform(600, 1400), rest[0] + 2.0 * (k + 1)
        passed = passed[_passing(way, 0.1, 0.9, speed * _TICK)]
        truth = {"route": route.name, "direction": direction, "order": order, "speed": speed}
        if k % 2:
            passed, truth = rng.permutation(passed), {}
        parts.append(_spike_times(rng.poisson(_BURST_GAIN * _TICK * rates[passed]), start, _TICK, rng))
        events.append({"start": start, "stop": start + len(passed) * _TICK, "is_replay": bool(truth)} | truth)

    times, cells = map(np.concatenate, zip(*parts, strict=True))
    spikes = Spikes({cell: times[cells == cell] for cell in range(n_neurons)})
    y = track.points[run % track.size]
    return ReplaySession(
        track, spikes, X, y, (np.arange(len(y)) + 0.5) * _BIN, _BIN, rest, pd.DataFrame(events)
    )


def _there_and_back(route: Route) -> tuple[Route, Route]:
    return route, route.reversed()


def _passing(route: Route, first: float, last: float, stride: float) -> Indices:
    """Which of a route's points is reached at each stride, between two shares of its length."""
    reached = np.arange(first * route.length, last * route.length, stride)
    return np.abs(route.along - reached[:, None]).argmin(axis=1)


def _spike_times(counts: np.ndarray, start: float, width: float, rng: Any) -> tuple[Floats, Indices]:
    """The time and the cell of each spike in (bins, cells) counts."""
    bins, cells = (each.repeat(counts[counts > 0]) for each in np.nonzero(counts))
    return start + (bins + rng.random(len(bins))) * width, cells
