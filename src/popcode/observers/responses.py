"""How a perceived position becomes a report: as it is, as the nearest button, or as a category."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats, Indices, as_floats, check_number, check_range, listed
from ..core.grids import wrap

FEW_VALUES = 15  # with no more different reports than this, each given many times, they are choices


def as_numbers(column: pd.Series) -> Floats:
    """A column as finite numbers, with NaN for its blanks."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (wrong := ~np.isfinite(values) & pd.notna(column.values)).any():
        raise ValueError(
            f"{column.name} must hold finite numbers or blanks, but has {listed(column[wrong].unique())}."
        )
    return values


def few_values(reports: Any) -> list | None:
    """The different values among the reports, if they are too few to be continuous."""
    given = pd.Series(np.ravel(reports)).dropna()
    values = given.unique()
    return sorted(values.tolist()) if 0 < len(values) <= min(FEW_VALUES, len(given) / 3) else None


@dataclass(frozen=True)
class ContinuousReports:
    """Positions with motor noise. A lapse lands from ``low`` to ``high``. ``period`` is 0 on a line."""

    low: float
    high: float
    period: float = 0.0
    sets_the_axis = False

    def check_range(self) -> None:
        """Refuse lapses that have nowhere to land."""
        if self.low == self.high:
            raise ValueError("A lapse needs a lapse_range, or reports that vary to take the range from.")

    def read(self, reports: pd.Series) -> Floats:
        """Each report's position, a (low, high) of no width around it, and its density on a lapse."""
        values, width = as_numbers(reports), self.high - self.low
        beyond = (values - self.low) % self.period if self.period else values - self.low
        guesses = ((beyond >= 0) & (beyond <= width)) / (width or np.inf)
        return np.column_stack([values, values, values, guesses])

    def report(self, positions: Floats) -> np.ndarray:
        """The report for each perceived position."""
        return positions % self.period if self.period else positions

    def guess(self, n: int, rng: np.random.Generator) -> Floats:
        """The positions that ``n`` lapses land on."""
        return rng.uniform(self.low, self.high, n)


@dataclass(frozen=True)
class ChoiceReports:
    """The nearest of a few choices. Labels lie one unit apart around 0, so three have boundaries at ±0.5.

    Two choices are the two sides of ``boundary``, however they are coded. ``period`` is 0 on a line.
    """

    choices: tuple
    boundary: float = 0.0
    period: float = 0.0

    @property
    def labeled(self) -> bool:
        """Whether the choices are categories, and not positions."""
        return isinstance(self.choices[0], str)

    @property
    def sets_the_axis(self) -> bool:
        """Whether the boundaries set the axis's origin and scale, so the stimuli must be placed on it."""
        return self.labeled and len(self.choices) > 2

    @cached_property
    def positions(self) -> Floats:
        """Where each choice lies."""
        n = len(self.choices)
        if n == 2:
            return self.boundary + np.array([-1, 1]) * (self.period / 4 or 1)
        return np.array(np.arange(n) - (n - 1) / 2 if self.labeled else self.choices, dtype=np.float64)

    @cached_property
    def edges(self) -> Floats:
        """The boundaries around the choices: from -inf to inf, or once around the circle."""
        positions, turn = self.positions, self.period or np.inf
        around = np.array([positions[-1] - turn, *positions, positions[0] + turn])
        return (around[1:] + around[:-1]) / 2

    def nearest(self, positions: Floats) -> Indices:
        """Which choice is nearest to each position."""
        if self.period:
            positions = (positions - self.edges[0]) % self.period + self.edges[0]
        return self.edges[1:-1].searchsorted(positions)

    def index(self, reports: pd.Series) -> Indices:
        """Which choice each report is."""
        if self.labeled:
            places = {choice: k for k, choice in enumerate(self.choices)}
            index = np.array([places.get(each, -1) for each in reports.tolist()], dtype=np.intp)
        else:
            errors = as_numbers(reports)[:, None] - self.choices
            errors = abs(wrap(errors, self.period) if self.period else errors)
            index = np.where(errors.min(axis=1) <= 1e-6 * np.ptp(self.choices), errors.argmin(axis=1), -1)
        if (index < 0).any():
            came = listed(reports[index < 0].unique())
            raise ValueError(
                f"{reports.name} must be one of the choices {listed(self.choices)}, but has {came}."
            )
        return index

    def read(self, reports: pd.Series) -> Floats:
        """Each report's position, the (low, high) of those that give it, and its chance on a lapse."""
        index = self.index(reports)
        guesses = np.full(len(index), 1 / len(self.choices))
        return np.column_stack([self.positions[index], self.edges[index], self.edges[index + 1], guesses])

    def report(self, positions: Floats) -> np.ndarray:
        """The choice that is nearest to each perceived position."""
        return np.array(self.choices, dtype=object if self.labeled else float)[self.nearest(positions)]

    def guess(self, n: int, rng: np.random.Generator) -> Floats:
        """The positions that ``n`` lapses land on."""
        return rng.choice(self.positions, n)


Responses = ContinuousReports | ChoiceReports


def choice_reports(
    choices: Sequence, boundary: float | None = None, period: float = 0.0, stimuli: ArrayLike = np.nan
) -> ChoiceReports:
    """Checked choices: numbers in any order, or labels in theirs.

    Two numbers are codes for left and right of 0, unless they are the only ``stimuli``, as with one or two
    flashes. The boundary is then midway between them.
    """
    given = [] if isinstance(choices, str) or np.ndim(choices) != 1 else list(choices)
    labeled = all(isinstance(each, str) for each in given)
    if not len(set(given)) == len(given) > 1 or not (
        labeled or all(isinstance(each, numbers.Real) for each in given)
    ):
        raise ValueError(
            f"choices must be None, 'continuous' or two or more different numbers or labels, but got "
            f"{choices!r}."
        )
    ordered = tuple(map(str, given) if labeled else np.sort(check_range("choices", given)).tolist())
    if boundary is not None and len(given) > 2:
        raise ValueError(
            f"boundary lies between two choices, but there are {len(given)}. Use the parameter bias."
        )
    if period and (len(given) > 2 if labeled else np.ptp(ordered) >= period):
        raise ValueError(
            f"On a circle, choices must be two sides, or angles within one turn, but got {choices!r}."
        )
    if boundary is None:
        are_stimuli = len(given) == 2 and not labeled and np.size(stimuli) and np.isin(stimuli, ordered).all()
        boundary = float(np.mean(given)) if are_stimuli else 0.0
    return ChoiceReports(ordered, check_number("boundary", boundary), period)


def continuous_reports(
    lapse_range: Sequence[float] | None, reports: list[Floats], period: float
) -> ContinuousReports:
    """Continuous reports whose lapses cover ``lapse_range``, or else the circle or the reports' own range."""
    if lapse_range is None:
        low, high = min(map(np.min, reports), default=0), max(map(np.max, reports), default=0)
        return (
            ContinuousReports(0.0, period, period) if period else ContinuousReports(float(low), float(high))
        )
    ends = as_floats("lapse_range", lapse_range)
    if (
        ends.shape != (2,)
        or not -np.inf < ends[0] < ends[1] < np.inf
        or ends[1] - ends[0] > (period or np.inf)
    ):
        raise ValueError(
            "lapse_range must be a finite (low, high) with low < high, within one turn of any circle, but "
            f"got {lapse_range!r}."
        )
    return ContinuousReports(float(ends[0]), float(ends[1]), period)
