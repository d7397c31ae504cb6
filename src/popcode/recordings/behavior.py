"""Behavior in windows of time: a recorded series, or the speed and direction that a position gives."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.checks import Floats, listed
from . import names
from .signal import LONGEST_STEP, Signal

VELOCITY_WINDOW = 0.25  # seconds; taken twice, it hides a tracker's jitter and keeps a short pause
_DERIVED = re.compile(r"(?:running)?(?P<what>speed|direction)(?:\((?P<of>.+)\))?")
_POSITION = re.compile(r"\b(position|pos|xy)\b")
_VELOCITY = re.compile(r"\b(velocity|vel)\b")
_MOST_BLENDS = 0.25  # as a share of the windows with one state; with more, the series is a quantity


class Measure(NamedTuple):
    """A value for each window, and the period if these are angles."""

    values: np.ndarray
    period: float | None = None


class LazySignals(Mapping[str, Signal]):
    """Series that are each read when first used."""

    def __init__(self, paths: Iterable[Any], read: Callable[[Any], Signal]) -> None:
        self._paths, self._read = list(paths), read
        self._known: dict[Any, Signal] = {}

    def __getitem__(self, path: Any) -> Signal:
        if path not in self:
            raise KeyError(path)
        if path not in self._known:
            self._known[path] = self._read(path)
        return self._known[path]

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


class Behavior:
    """Finds series by name, and derives those that a file lacks.

    ``targets`` are the names being decoded, which say which of several positions is meant. What was
    derived or dropped is added to ``notes``.
    """

    def __init__(
        self, signals: Mapping[str, Any], targets: Sequence[str] = (), notes: list[str] | None = None
    ) -> None:
        self._signals, self._targets = signals, targets
        self._notes = [] if notes is None else notes

    @property
    def paths(self) -> list[str]:
        """The recorded series."""
        return list(self._signals)

    def positions(self) -> list[str]:
        """The series that has the position, or one for each axis. Empty if their names don't say which."""
        found = _positions_among(self.paths)
        return found if len(found) == 1 or _are_axes(found) else []

    def __contains__(self, name: str) -> bool:
        return bool(self._recorded(name)) or (is_derivable(name) and bool(self._signals))

    def find(self, name: str) -> str:
        """A series' whole name, from any part of its path. One that will be derived keeps its own."""
        found = self._recorded(name)
        if len(found) > 1:
            raise ValueError(f"More than one behavior series is named {name!r}: {listed(found)}.")
        if found or name in self:
            return found[0] if found else name
        return names.find(name, self._signals, "behavior series")

    def signal(self, name: str) -> Signal:
        """A recorded series."""
        signal = self._signals[names.find(self.find(name), self._signals, "behavior series")]
        return signal if isinstance(signal, Signal) else Signal.from_pynapple(signal)

    def source(self, name: str) -> Signal:
        """A recorded series, or the velocity that a derived one comes from."""
        return self.signal(name) if self._recorded(name) else self._velocity(name)

    def measure(self, name: str, starts: Floats, stops: Floats, period: float | None = None) -> Measure:
        """A series in each window. A ``period`` overrides its own, and 0 says that it has none."""
        if not self._recorded(name):
            return self._derive(name, starts, stops)
        signal = self.signal(name)
        if signal.labels is not None:
            return Measure(signal.labels_in(starts, stops))
        if period is not None:
            signal = signal.with_period(period or None)
        return Measure(self._without_blends(name, signal.average(starts, stops), signal), signal.period)

    def _recorded(self, name: str) -> list[str]:
        paths, wanted = self.paths, names.key(name)
        return (
            names.look_up(name, paths)
            or [path for path in paths if wanted in map(names.key, str(path).split("/"))]
            or [path for path in paths if wanted == "speed" and "speed" in names.last_part(path)]
        )

    def _derive(self, name: str, starts: Floats, stops: Floats) -> Measure:
        velocity = self._velocity(name)
        if "speed" in names.key(name).partition("(")[0]:
            speed = Signal(velocity.times, np.linalg.norm(velocity.values, axis=1))
            return Measure(speed.average(starts, stops))
        means = velocity.average(starts, stops)
        means[~means.any(axis=1)] = np.nan
        if means.shape[1] == 1:
            return Measure(np.sign(means[:, 0]))
        return Measure(np.degrees(np.arctan2(means[:, 1], means[:, 0])) % 360, 360.0)

    def _velocity(self, name: str) -> Signal:
        match = _DERIVED.fullmatch(names.key(name))
        assert match is not None
        sources = [self.find(each) for each in match["of"].split("+")] if match["of"] else self._movers(name)
        parts = [self.signal(source) for source in sources]
        first = parts[0]
        if any(not np.array_equal(part.times, first.times) for part in parts):
            raise ValueError(f"{listed(sources)} must share their times to give {name}.")
        values = np.column_stack([part.values for part in parts])
        moving = Signal(first.times, values, period=first.period)
        is_velocity = bool(_VELOCITY.search(names.words(sources[0])))
        unit = f"{first.unit or 'its units'}{'' if is_velocity else ' a second'}"
        note = f"Derived {name} from {listed(sources)}" + (
            f", in {unit}." if match["what"] == "speed" else "."
        )
        if note not in self._notes:
            self._notes.append(note)
        return moving if is_velocity else velocity_of(moving)

    def _movers(self, name: str) -> list[str]:
        """The series that hold the position or the velocity: one, or one for each axis."""
        paths = self.paths
        targets = [found for each in self._targets for found in self._recorded(each)]
        velocities = [path for path in paths if _VELOCITY.search(names.words(path))]
        candidates = _positions_among(paths) or velocities or targets
        for choice in (candidates, [path for path in candidates if path in targets]):
            if len(choice) == 1 or _are_axes(choice):
                return choice
        if not candidates:
            raise ValueError(f"There is no {name}, and no position to derive it from, among {listed(paths)}.")
        raise ValueError(
            f"The {name} could come from any of {listed(candidates)}. "
            f"Say which, as in '{name}({candidates[0]})'."
        )

    def _without_blends(self, name: str, means: Floats, signal: Signal) -> Floats:
        """A series that holds one of a few states at a time has no value in a window where that changes."""
        if (states := signal.states) is None:
            return means
        matches = np.isclose(_shortest(means[:, None] - states, signal.period), 0, atol=1e-6 * np.ptp(states))
        is_pure = matches.any(axis=1)
        n_blends = (~is_pure & ~np.isnan(means)).sum()
        looks_like_states = n_blends <= _MOST_BLENDS * is_pure.sum() and matches.any(axis=0).all()
        if not (looks_like_states or (signal.continuity == "step" and is_pure.any())):
            return means
        if n_blends:
            self._notes.append(f"{name!r} changes its state within {n_blends:,} windows, so these have none.")
        return np.where(is_pure, states[matches.argmax(axis=1)], np.nan)


def is_derivable(name: str) -> bool:
    """Whether a name is ``speed`` or ``direction``, perhaps with its source in brackets."""
    return bool(_DERIVED.fullmatch(names.key(name)))


def velocity_of(position: Signal) -> Signal:
    """(samples, dims): the distance moved around each sample over its time, smoothed. No gap is crossed."""
    is_known = np.isfinite(position.values.reshape(len(position.times), -1)).all(axis=1)
    times = position.times[is_known]
    moves, seconds = np.diff(position.values[is_known], axis=0), np.diff(times)
    steps = np.column_stack([_shortest(moves, position.period), seconds])
    steps[seconds > LONGEST_STEP * position.usual_step] = np.nan
    reach = max(VELOCITY_WINDOW / 2, 0.75 * position.usual_step)  # at least the steps to both neighbors
    around = Signal(times[:-1] + seconds / 2, steps).average(times - reach, times + reach)
    rough = Signal(times, around[:, :-1] / np.where(around[:, -1:] > 0, around[:, -1:], np.nan))
    return Signal(times, rough.average(times - VELOCITY_WINDOW / 2, times + VELOCITY_WINDOW / 2))


def _shortest(differences: Floats, period: float | None) -> Floats:
    return differences - period * np.round(differences / period) if period else differences


def _positions_among(paths: list[str]) -> list[str]:
    return [
        path for path in paths if _POSITION.search(names.words(path)) or names.last_part(path) in ("x", "y")
    ]


def _are_axes(paths: list[str]) -> bool:
    """Whether names differ only as x, y and z do."""
    stems = {re.sub(r"\b[xyz]\b", "#", names.words(path)) for path in paths}
    return len(stems) == 1 and "#" in stems.pop() and len(paths) <= 3
