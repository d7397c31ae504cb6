"""Every parameter that an observer can have: what it may be, and where a fit looks for it."""

from typing import Any, NamedTuple

import numpy as np

from ..core.checks import check_number
from ..fusion.model import check_parameter

POSITION, SD, PROBABILITY = range(3)  # the kinds of parameter, by how they are searched

Table = dict[str, Any]  # each family's value: an array over conditions, or one NumPy number for all


class Family(NamedTuple):
    """A parameter, which may have a value of its own for each level of a column."""

    neutral: float  # its value where it has no part
    kind: int
    search: tuple[float, float, float]  # a fit's low, start and high, as multiples of the unit
    power: int = 1  # its unit is the stimuli's sd to this power
    limits: dict[str, Any] | None = None  # for `check_number`. The fusion models check their own


_ANY, _POSITIVE, _NOT_NEGATIVE = dict[str, Any](), {"low": 0, "above": True}, {"low": 0}
_SHARE, _DISTANCE = {"low": 0, "high": 1}, {"low": 0, "infinite": True}

_PLACE = Family(0, POSITION, (-30, 0, 30), limits=_ANY)
_GAIN = Family(1, POSITION, (-20, 1, 20), 0, _ANY)
_NOISE = Family(np.inf, SD, (2e-3, 0.4, 1e3), limits=_POSITIVE)  # an absent cue has infinite noise
_FACTOR = Family(1, SD, (0.1, 1, 10), 0, _POSITIVE)
_GROWTH = Family(0, SD, (2e-3, 0.7, 1e2), -1, _NOT_NEGATIVE)
_WIDTH = Family(1, SD, (0.01, 2, 1e2), limits=_POSITIVE)
_RATE = Family(0, PROBABILITY, (0, 0.05, 1), 0, _SHARE)

FAMILIES = {
    "audio": _PLACE,
    "visual": _PLACE,
    "sigma_a": _NOISE,
    "sigma_v": _NOISE,
    "growth_a": _GROWTH,
    "growth_v": _GROWTH,
    "growth_width_a": _WIDTH,
    "growth_width_v": _WIDTH,
    "weber_a": _GROWTH,
    "weber_v": _GROWTH,
    "bimodal_a": _FACTOR,
    "bimodal_v": _FACTOR,
    "audio_gain": _GAIN,
    "visual_gain": _GAIN,
    "audio_offset": _PLACE,
    "visual_offset": _PLACE,
    "audio_rescale": _FACTOR,
    "recalibration_rate": _RATE,
    "recalibration_decay": _RATE,
    "mu_p": _PLACE,
    "sigma_p": Family(np.inf, SD, (2e-3, 1.5, 1e3)),
    "peak_weight": Family(0, PROBABILITY, (0, 0.4, 1), 0, _SHARE),
    "peak_width": Family(np.inf, SD, (0.01, 0.2, 1e2), limits=_POSITIVE),
    "sigma_d": Family(np.inf, SD, (2e-3, 2, 1e3)),
    "sigma_o": Family(0, SD, (2e-3, 0.4, 1e3)),
    "p_common": Family(0, PROBABILITY, (1e-5, 0.5, 1 - 1e-5), 0),
    "criterion": Family(0, SD, (2e-3, 0.8, 1e3), limits=_DISTANCE),
    "p_same": Family(np.nan, PROBABILITY, (1e-5, 0.5, 1 - 1e-5), 0, _SHARE),  # NaN: as for fusing
    "criterion_same": Family(np.nan, SD, (2e-3, 0.8, 1e3), limits=_DISTANCE),
    "bias": _PLACE,
    "sigma_motor": Family(0, SD, (2e-3, 0.1, 1e3), limits=_NOT_NEGATIVE),
    "lapse": Family(0, PROBABILITY, (0, 0.02, 0.9), 0, _SHARE),
}
# A model decides whether to fuse by one parameter, and may judge "same" by another.
FOR_SAME = {"p_common": "p_same", "criterion": "criterion_same"}


def family(name: str) -> str:
    """A parameter's name without its condition: ``sigma_v`` for ``sigma_v[2]``."""
    return name.partition("[")[0]


def check_value(name: str, value: Any) -> float:
    """``value`` as a float, if the parameter can take it."""
    limits = FAMILIES[family(name)].limits
    return check_parameter(family(name), value) if limits is None else check_number(name, value, **limits)


def select(table: Table, where: Any) -> Table:
    """Part of a table. A family that has one number for all conditions keeps it."""
    return {name: values[where] if values.ndim else values for name, values in table.items()}
