"""How a perceived position becomes a report: as it is, as the nearest button, or as a category."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices, as_floats, check_range, listed

FEW_VALUES = 15  # with no more different reports than this, each given many times, they are choices


def as_numbers(column: pd.Series) -> Floats:
    """A column as finite numbers, with NaN for its blanks."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (wrong := ~np.isfinite(values) & column.notna().to_numpy()).any():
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
    """Positions with motor noise. A lapse lands anywhere from ``low`` to ``high``."""

    low: float
    high: float
    sets_the_axis = False

    def check_range(self) -> None:
        """Refuse lapses that have nowhere to land."""
        if self.low == self.high:
            raise ValueError("A lapse needs a lapse_range, or reports that vary to take the range from.")

    def spans_and_guesses(self, reports: pd.Series) -> tuple[Floats, Floats]:
        """Each report as a (low, high) of no width, and its density on a lapse."""
        values = as_numbers(reports)
        density = 1 / (self.high - self.low) if self.high > self.low else 0.0
        return np.column_stack([values, values]), np.where(
            (self.low <= values) & (values <= self.high), density, 0.0
        )

    def report(self, positions: Floats) -> np.ndarray:
        """The report for each perceived position."""
        return positions

    def guess(self, n: int, rng: np.random.Generator) -> Floats:
        """The positions that ``n`` lapses land on."""
        return rng.uniform(self.low, self.high, n)


@dataclass(frozen=True)
class ChoiceReports:
    """The nearest of a few choices. Labels lie one unit apart around 0, so three have boundaries at ±0.5."""

    choices: tuple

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
        return np.array(np.arange(n) - (n - 1) / 2 if self.labeled else self.choices, dtype=np.float64)

    @cached_property
    def edges(self) -> Floats:
        """The boundaries between the choices, from -inf to inf."""
        return np.concatenate([[-np.inf], (self.positions[1:] + self.positions[:-1]) / 2, [np.inf]])

    def nearest(self, positions: Floats) -> Indices:
        """Which choice is nearest to each position."""
        return self.edges[1:-1].searchsorted(positions)

    def index(self, reports: pd.Series) -> Indices:
        """Which choice each report is."""
        if self.labeled:
            index = pd.Index(self.choices).get_indexer(reports)
        else:
            index = self.nearest(values := as_numbers(reports))
            index[~(abs(values - self.positions[index]) <= 1e-6 * np.ptp(self.positions))] = -1
        if (index < 0).any():
            came = listed(reports[index < 0].unique())
            raise ValueError(
                f"{reports.name} must be one of the choices {listed(self.choices)}, but has {came}."
            )
        return index

    def spans_and_guesses(self, reports: pd.Series) -> tuple[Floats, Floats]:
        """The (low, high) of the positions that give each report, and its probability on a lapse."""
        index = self.index(reports)
        return np.column_stack([self.edges[index], self.edges[index + 1]]), np.full(
            len(index), 1 / len(self.choices)
        )

    def report(self, positions: Floats) -> np.ndarray:
        """The choice that is nearest to each perceived position."""
        return np.array(self.choices, dtype=object if self.labeled else float)[self.nearest(positions)]

    def guess(self, n: int, rng: np.random.Generator) -> Floats:
        """The positions that ``n`` lapses land on."""
        return rng.choice(self.positions, n)


Responses = ContinuousReports | ChoiceReports


def choice_reports(choices: Sequence) -> ChoiceReports:
    """Checked choices: numbers in any order, or labels in theirs."""
    given = [] if isinstance(choices, str) or np.ndim(choices) != 1 else list(choices)
    if len(set(given)) == len(given) > 1:
        if all(isinstance(each, str) for each in given):
            return ChoiceReports(tuple(map(str, given)))
        if all(isinstance(each, numbers.Real) for each in given):
            return ChoiceReports(tuple(np.sort(check_range("choices", given)).tolist()))
    raise ValueError(
        f"choices must be None, 'continuous' or two or more different numbers or labels, but got {choices!r}."
    )


def continuous_reports(lapse_range: Sequence[float] | None, reports: list[Floats]) -> ContinuousReports:
    """Continuous reports whose lapses cover ``lapse_range``, or else the reports' own range."""
    if lapse_range is None:
        low, high = min(map(np.min, reports), default=0), max(map(np.max, reports), default=0)
        return ContinuousReports(float(low), float(high))
    ends = as_floats("lapse_range", lapse_range)
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise ValueError(
            f"lapse_range must be a finite (low, high) with low < high, but got {lapse_range!r}."
        )
    return ContinuousReports(*ends.tolist())
