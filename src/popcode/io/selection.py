"""Which parts of a file become samples."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.checks import check_number, check_option
from ..recordings import names
from ..recordings.conditions import Condition, Where, parse_conditions
from .matching import Fitted

_AXES = {
    "trials": "trials",
    "trial": "trials",
    "neurons": "neurons",
    "units": "neurons",
    "cells": "neurons",
    "time": "time",
}


@dataclass
class Selection:
    """The options of `read_samples`, which documents them.

    Reading fills in what it settled, so that a fit can keep it: ``format``, ``layout``, ``columns``, and
    the ``axes`` and ``bin_width`` that it took. ``fitted`` is given for a prediction, which needs no target.
    """

    target: Sequence[str] | None = None
    activity: str | None = None
    neurons: Sequence[Any] | None = None
    where: Where = None
    groups: str | None = None
    duration: float | str | None = None
    period: float | None = None
    units: str | None = None
    bin_width: float | None = None
    window: Sequence[float] | None = None
    baseline: Sequence[float] | None = None
    align: str | None = None
    intervals: str | None = None
    trials: str | os.PathLike | None = None
    behavior: str | os.PathLike | None = None
    sheet: str | None = None
    decimal: str | None = None
    absent: str | None = None
    axes: Sequence[str] | None = None
    time_unit: str | None = None
    sample_rate: float | None = None
    frame_times: str | os.PathLike | None = None

    fitted: Fitted | None = None
    format: str | None = field(default=None, init=False)
    layout: str | None = field(default=None, init=False)
    columns: list[Any] | None = field(default=None, init=False)
    mark_names: list[str] | None = field(default=None, init=False)
    is_labeled: bool = field(default=True, init=False)

    def __post_init__(self) -> None:
        for name in ("target", "neurons"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, names.as_list(value))
        for name in ("period", "bin_width", "duration", "sample_rate"):
            if isinstance(value := getattr(self, name), int | float):
                check_number(name, value, 0, above=name != "period")
        self.where = parse_conditions(self.where)
        if self.absent is not None:
            check_option("absent", self.absent, ("zero", "missing"))
        if self.axes is not None:
            given = self.axes.split(",") if isinstance(self.axes, str) else self.axes
            self.axes = [_AXES[check_option("An axis", names.key(each), _AXES)] for each in given]

    @property
    def conditions(self) -> list[Condition]:
        return parse_conditions(self.where)

    @property
    def needs_target(self) -> bool:
        return self.fitted is None

    @property
    def is_like_the_fit(self) -> bool:
        """Whether this is a prediction from the format of the fit's file. 0.1.0 kept options for arrays."""
        return self.fitted is not None and self.fitted.options.get("format", "arrays") == self.format

    def inherit(self, *options: str) -> None:
        """Take those of some options that are not set from the fit, if this is a prediction."""
        for name in options:
            if self.fitted is not None and getattr(self, name) is None:
                setattr(self, name, self.fitted.options.get(name))

    def settle_layout(self, layout: str, *options: str) -> None:
        """Record "rows", "time bins", "spike times" or "marks". If the fit had the same, `inherit`."""
        self.layout = layout
        if self.fitted is not None and self.fitted.options.get("layout") == layout:
            self.inherit(*options)

    def refuse(self, options: Iterable[str], reason: str) -> None:
        """Raise a ValueError if any of some options is set, since it would be ignored."""
        if given := [name for name in options if getattr(self, name) is not None]:
            flags = ", ".join(f"--{name.removesuffix('_width').replace('_', '-')}" for name in given)
            raise ValueError(f"{flags} {reason}.")
