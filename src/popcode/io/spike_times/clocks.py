"""The names that spike times go by, and the unit that they are in."""

import re
from typing import Any

from ...core.checks import check_option
from ...recordings import names
from ...recordings.time_units import PER_SECOND
from ..selection import Selection

TIME_NAME = re.compile(
    r"(?:(?:spike|spk)?(?:times?|timestamps?|samples?)|t|ts|st)"
    rf"(?:[(\[]?(?:in)?(?P<unit>{'|'.join(PER_SECOND)}|samples?)[)\]]?)?"
)


def unit_in_name(name: Any) -> str | None:
    """The unit in a name such as ``spike_times_ms``, which may be ``"samples"``."""
    match = TIME_NAME.fullmatch(names.key(name))
    return "samples" if "sample" in names.key(name) else match and match["unit"]


def ticks_per_second(name: Any, stated: str | None, selection: Selection, notes: list[str]) -> float:
    """How many of the file's units of time make a second. An option may not contradict what it ``stated``."""
    stated = names.key(stated or "")
    if selection.time_unit is not None and selection.sample_rate is not None:
        raise ValueError(
            "give either the unit of its spike times (--time-unit) or their rate (--sample-rate)"
        )
    if selection.time_unit is not None:
        per_second = PER_SECOND[check_option("The time unit", selection.time_unit, ("s", "ms", "us"))]
        if PER_SECOND.get(stated, per_second) != per_second:
            raise ValueError(
                f"{name!r} is in {stated}, but the time unit (--time-unit) is {selection.time_unit}"
            )
        return per_second
    if selection.sample_rate is not None:
        if PER_SECOND.get(stated, selection.sample_rate) != selection.sample_rate:
            raise ValueError(f"{name!r} is in {stated}, so it has no sample rate (--sample-rate)")
        return selection.sample_rate
    if stated and stated not in PER_SECOND:
        raise ValueError(f"{name!r} is in {stated}. Give how many make a second (--sample-rate)")
    if not stated:
        notes.append(
            "The file doesn't state the unit of its spike times. "
            "Took them as seconds; --time-unit changes that."
        )
    return PER_SECOND[stated or "s"]
