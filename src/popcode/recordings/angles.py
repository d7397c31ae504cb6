"""Whether a series is an angle, and its period, from what a file says of it and from how it moves."""

import re
from collections.abc import Sequence

import numpy as np

from ..core.checks import Floats
from . import names
from .signal import MOST_CLASSES

_TURNS = {"rad": 2 * np.pi, "deg": 360.0}
_ANGLE_WORDS = re.compile(r"\b(direction|dir|heading|hd|angle|orientation|theta|yaw|azimuth|phase)\b")
_ROUNDING = 1.001  # a turn that was rounded, or stored in single precision, may be a little over
_NEARLY = 0.9  # a path that wraps comes this near to both ends of its turn


class UnclearPeriodError(ValueError):
    """A series wraps, but not at the period that its unit gives."""


def find_period(name: str, values: Floats, unit: str, is_direction: bool) -> float | None:
    """The period of a 1-D series, or None if it is not an angle. ``is_direction``: the file says it is one.

    A unit alone doesn't make an angle, since degrees also measure gaze, and radians a wheel's many turns.
    """
    values = values[np.isfinite(values)]
    turn = _TURNS.get(unit.strip().lower()[:3])
    if len(values) < 2 or (turn is None and not is_direction):
        return None
    extent, steps = np.ptp(values), np.abs(np.diff(values))
    jumps = steps.max() > extent / 2
    is_path = len(np.unique(values)) > MOST_CLASSES and np.median(steps) < extent / 10
    wraps = is_path and steps.max() > _NEARLY * extent

    if turn is None:  # NWB's default unit is meters, and many leave it
        turn = next((each for each in _TURNS.values() if each / 2 < extent <= each * _ROUNDING), None)
    if turn is not None and extent <= turn * _ROUNDING and not (wraps and extent < _NEARLY * turn):
        return turn if is_direction or wraps or (turn < 360 and extent > turn / 2) else None
    if not jumps or (turn == 360 and not is_direction):
        return None
    raise UnclearPeriodError(
        f"The series {name!r} runs from {values.min():.4g} to {values.max():.4g} and jumps back, which "
        f"doesn't fit its unit, {unit!r}. Give its period (--period), or --period 0 if it is no angle."
    )


def angles_among(targets: Sequence[str]) -> list[str]:
    """The targets that a given period is for: those named like an angle, or else all."""
    return [name for name in targets if _ANGLE_WORDS.search(names.words(name))] or list(targets)
