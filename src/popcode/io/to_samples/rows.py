"""What tables and arrays share once their rows are known: the step of a clock, and conditions on rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.checks import Floats, near_names
from ...recordings import names
from ...recordings.angles import angles_among
from ...recordings.behavior import Behavior, LazySignals, is_derivable
from ...recordings.conditions import Condition, kept_note, rows_meeting
from ...recordings.samples import Samples
from ...recordings.signal import Signal

_EVEN = 0.05  # a step within this share of the usual one is even
_MOSTLY = 0.9  # the share of steps that must be; the others are gaps between trials
_RUNS_APART = 10  # rows; far enough that no velocity is taken from one run to the next


class RowValues:
    """A file's values for each row, by name, with the speed and direction that its positions give."""

    def __init__(
        self,
        samples: Samples,
        known: Sequence[Any],
        load: Callable[[Any], np.ndarray],
        targets: Sequence[Any],
    ) -> None:
        self._samples, self._known, self._load, self._targets = samples, known, load, list(targets)

    def get(self, name: str, what: str) -> tuple[Any, np.ndarray, float | None]:
        """The name as the file has it, the values, and their period if they are a derived heading."""
        if not self.is_derived(name):
            found = names.find(name, self._known, what)
            return found, self._load(found), None
        samples = self._samples
        if samples.duration is None:
            raise ValueError(
                f"There is no {what} {name!r}. {near_names(name, self._known)} To derive it from a position, "
                "give the seconds in a row (--duration)."
            )
        durations = np.broadcast_to(np.asarray(samples.duration, dtype=np.float64), samples.X.shape[0])
        groups = np.zeros(len(durations)) if samples.groups is None else np.asarray(samples.groups)
        starts = np.cumsum(durations * (1 + _RUNS_APART * np.append(False, groups[1:] != groups[:-1])))
        signals = LazySignals(self._known, lambda each: Signal(starts + durations / 2, self._load(each)))
        behavior = Behavior(signals, self._targets, samples.notes)
        return name, *behavior.measure(name, starts, starts + durations)

    def is_derived(self, name: str) -> bool:
        return is_derivable(name) and not names.look_up(name, self._known)

    def set_target(self, wanted: Sequence[str], period: float | None, what: str) -> None:
        """Give the samples their target. ``period`` is for the angles among its parts."""
        parts, periods = {}, {}
        for name in wanted:
            found, values, own_period = self.get(name, what)
            parts[found] = values
            periods[found] = own_period or (period if name in angles_among(wanted) else None)
        self._samples.set_target(parts, periods)

    def meeting(self, conditions: list[Condition], what: str) -> Samples:
        """The samples that meet some conditions."""
        if not conditions:
            return self._samples
        chosen = rows_meeting(conditions, [self.get(each.name, what)[1] for each in conditions])
        self._samples.notes.append(kept_note(chosen, "rows", conditions))
        return self._samples.take(chosen, is_series=any(self.is_derived(each.name) for each in conditions))


def regular_step(times: Floats, name: str, notes: list[str], *, is_stated: bool = False) -> float | None:
    """The step of a clock that ticks evenly. Unless its unit ``is_stated``, it must look like seconds."""
    if len(times) < 3:
        return None
    steps = np.diff(times)
    step = float(f"{np.median(steps):.6g}")
    if not 0 < step < (np.inf if is_stated else 1) or np.mean(np.abs(steps - step) < _EVEN * step) < _MOSTLY:
        return None
    notes.append(f"Each row covers {step:g} s, the step of {name!r}.")
    return step


def activity_unit(text: str | None) -> str | None:
    """What rows hold, from a user's or a file's word for it: "counts", "Hz" or a unit of traces."""
    if not text:
        return None
    if names.key(text) in ("hz", "spikes/s", "sp/s", "1/s"):
        return "Hz"
    return "counts" if names.key(text) in ("count", "counts", "spikes") else text
