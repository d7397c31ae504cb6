"""How a perceived position becomes a report: as it is, as the nearest button, or as a category."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices, as_floats, check_range, listed
from ..kernels.compiled import compiled

FEW_VALUES = 15  # with no more different reports than this, each given many times, they are choices


class Column(NamedTuple):
    """What is read of a Series, which would take longer to build than to use."""

    name: str
    values: Any


def as_numbers(column: Column | pd.Series) -> Floats:
    """A column as finite numbers, with NaN for its blanks."""
    given = column.values
    values = np.asarray(
        given if given.dtype.kind == "f" else pd.to_numeric(given, errors="coerce"), np.float64
    )
    if (
        np.count_nonzero(finite := np.isfinite(values)) < len(values)
        and (wrong := ~finite & pd.notna(given)).any()
    ):
        raise ValueError(
            f"{column.name} must hold finite numbers or blanks, but has {listed(pd.unique(given[wrong]))}."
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

    def answers(self, column: Column | pd.Series) -> Floats:
        """Each report as (low, high, density under a lapse)."""
        return _as_answers(np.array(as_numbers(column)), float(self.low), float(self.high))

    def report(self, positions: Floats) -> np.ndarray:
        """The report for each perceived position."""
        return positions

    def guess(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """The reports of ``n`` lapses."""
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

    def index(self, column: Column | pd.Series) -> Indices:
        """Which choice each report is."""
        if self.labeled:
            index = pd.Index(self.choices).get_indexer(column.values)
        else:
            values, positions = as_numbers(column), self.positions
            index = self.edges[1:-1].searchsorted(values)
            index[~(abs(values - positions[index]) <= 1e-6 * (positions[-1] - positions[0]))] = -1
        if (index < 0).any():
            came = listed(pd.unique(column.values[index < 0]))
            raise ValueError(
                f"{column.name} must be one of the choices {listed(self.choices)}, but has {came}."
            )
        return index

    def answers(self, column: Column | pd.Series) -> Floats:
        """Each report as (low, high, probability under a lapse)."""
        index, edges = self.index(column), self.edges
        return np.column_stack([edges[index], edges[index + 1], np.full(len(index), 1 / len(self.choices))])

    def report(self, positions: Floats) -> np.ndarray:
        """The position of the choice that is nearest to each perceived position."""
        return _nearest(np.ascontiguousarray(positions, dtype=np.float64), self.edges, self.positions)

    def guess(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """The positions of the choices of ``n`` lapses."""
        return self.positions[(rng.random(n) * len(self.choices)).astype(np.intp)]

    def labels(self, positions: Floats) -> np.ndarray:
        """The label at each of the choices' positions, and NaN for NaN."""
        if np.isnan(positions).all():  # a column that is left blank
            return positions
        index = np.nan_to_num(positions - self.positions[0], nan=-1).astype(np.intp)
        return np.array([*self.choices, np.nan], dtype=object)[index]


@compiled
def _as_answers(values: Floats, low: float, high: float) -> Floats:
    answers, guess = np.empty((len(values), 3)), 1 / (high - low) if high > low else 0.0
    for i in range(len(values)):
        answers[i, 0] = answers[i, 1] = values[i]
        answers[i, 2] = guess * ((values[i] >= low) & (values[i] <= high))
    return answers


@compiled
def _nearest(positions: Floats, edges: Floats, values: Floats) -> Floats:
    """The value of the span between edges that holds each position. A search would mispredict branches."""
    found = np.empty(len(positions))
    for start in range(0, len(found), 512):
        own, part = positions[start : start + 512], found[start : start + 512]
        for k in range(len(values)):
            edge, value = edges[k], values[k]
            for i in range(len(own)):
                part[i] = value if k == 0 or own[i] > edge else part[i]
    return found


Responses = ContinuousReports | ChoiceReports


def choice_reports(choices: Sequence) -> ChoiceReports:
    """Checked choices: numbers in any order, or labels in theirs."""
    given = [] if isinstance(choices, str) or np.ndim(choices) != 1 else list(choices)
    if len(set(given)) == len(given) > 1 and (reports := _choice_reports(*given)):
        return reports
    raise ValueError(
        f"choices must be None, 'continuous' or two or more different numbers or labels, but got {choices!r}."
    )


@lru_cache(maxsize=8, typed=True)
def _choice_reports(*given: Any) -> ChoiceReports | None:
    if all(isinstance(each, str) for each in given):
        return ChoiceReports(tuple(map(str, given)))
    if all(isinstance(each, numbers.Real) for each in given):
        return ChoiceReports(tuple(np.sort(check_range("choices", given)).tolist()))
    return None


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
