"""Scores for each part of a target that has several, such as a position and a running direction."""

import re
from collections.abc import Sequence

import numpy as np

from ..recordings.signal import MOST_CLASSES
from .problem import Outcomes
from .targets import Targets


def target_parts(names: Sequence[str]) -> dict[str, list[int]]:
    """The dimensions of each target. ``position[0]`` and ``position[1]`` are one, ``position``."""
    parts: dict[str, list[int]] = {}
    for dimension, name in enumerate(names):
        parts.setdefault(re.sub(r"\[\d+\]$", "", name), []).append(dimension)
    return parts


def position_dimensions(targets: Targets) -> list[int]:
    """The dimensions in which a distance is measured: all, but for angles and states beside a position."""
    dimensions = list(range(len(targets.periods)))
    if len(dimensions) < 2 or targets.space is not None:
        return dimensions
    n_values = [len(np.unique(column)) for column in targets.values.T]
    lines = [k for k in dimensions if not targets.periods[k] and n_values[k] > 2]
    return lines if any(n_values[k] > MOST_CLASSES for k in lines) else dimensions


def marginal(targets: Targets, outcomes: Outcomes, dimensions: Sequence[int]) -> tuple[Targets, Outcomes]:
    """The targets and estimates in some dimensions alone. A lone one with two values is two classes."""
    dimensions = list(dimensions)
    values = targets.values[:, dimensions]
    own = {name: outcomes[name][:, dimensions] for name in ("prediction", "mode", "mean") if name in outcomes}
    if len(dimensions) == 1 and len(states := np.unique(values)) == 2:
        is_second = [(each[:, 0] > states.mean()).astype(np.intp) for each in (values, own["prediction"])]
        return Targets(values[:, 0], is_second[0], states), {
            "row": outcomes["row"],
            "prediction": is_second[1],
        }
    return targets.along(dimensions), own | {"row": outcomes["row"]}
