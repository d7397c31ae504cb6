"""Tell from the rows' order whether they are separate trials or a time series.

The answer decides how rows are split, how labels are permuted, and what counts as independent.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..core.activity import as_activity
from ..core.checks import Indices
from .targets import Targets

MANY_GROUPS = 10  # fewer groups are taken for sessions, and more for trials or runs
_FEW_LEVELS = 24  # with more sorted stimuli than this, neighboring ones share a stratum
_SORTED_STRATUM = 10
_CARRY_OVER = 0.2  # the correlation of noise in neighboring rows that marks a time series


@dataclass(frozen=True)
class Order:
    """How the rows depend on each other.

    Attributes
    ----------
    is_series : bool
        Neighboring rows are alike, so they are not independent samples.
    sorted_by : (rows,) array or None
        Each row's stimulus level, if the rows are sorted by it.
    has_labeled_groups : bool
        Each group has one target, as the bins of a trial do.
    """

    is_series: bool
    sorted_by: Indices | None
    has_labeled_groups: bool


def read_order(X: Any, targets: Targets, groups: Indices | None, is_sequential: bool) -> Order:
    """Look at the order of the targets and, where they are sorted, at the noise."""
    levels = targets.levels()
    labeled = groups is not None and is_constant_within(groups, levels)
    if is_sequential:
        return Order(True, None, labeled)
    if groups is not None and groups.max() + 1 < MANY_GROUPS:
        levels = pd.factorize(levels * MANY_GROUPS + groups)[0]
    if (strata := _sorted_strata(targets, levels)) is not None:
        return Order(_noise_correlation(X, strata) > _CARRY_OVER, strata, labeled)
    return Order(neighbor_correlation(targets) > 3 / np.sqrt(len(targets)), None, labeled)


def number_runs(values: np.ndarray) -> Indices:
    """The number of each row's run of equal values."""
    return np.concatenate([[0], np.cumsum(values[1:] != values[:-1])])


def is_constant_within(groups: Indices, values: np.ndarray) -> bool:
    """Whether each group has one value, along the last axis."""
    return bool((values == values[..., np.unique(groups, return_index=True)[1][groups]]).all())


def neighbor_correlation(targets: Targets) -> float:
    """How alike neighboring targets are: 0 in a random order, and near 1 in a slow series."""
    if targets.classes is not None:
        by_chance = ((np.bincount(targets.values) / len(targets)) ** 2).sum()
        return ((np.diff(targets.values) == 0).mean() - by_chance) / (1 - by_chance)
    correlations = []
    for column, period in zip(targets.values.T, targets.periods, strict=True):
        points = np.exp(2j * np.pi * column / period) if period else column
        points = points - points.mean()
        correlations.append(np.vdot(points[1:], points[:-1]).real / (np.vdot(points, points).real or 1))
    return max(correlations)


def _sorted_strata(targets: Targets, levels: Indices) -> Indices | None:
    runs, n_levels = number_runs(levels), levels.max() + 1
    has_repeats = 2 * n_levels <= len(levels)
    if targets.classes is not None:
        return levels if has_repeats and runs[-1] + 1 < 2 * n_levels else None
    if not targets.is_monotone:
        return None  # runs of one value in any other order may be the bins of trials
    return levels if has_repeats and n_levels <= _FEW_LEVELS else runs // _SORTED_STRATUM


def _noise_correlation(X: Any, strata: Indices, most_rows: int = 5000) -> float:
    """The mean over neurons of the lag-one autocorrelation about each stratum's mean."""
    if isinstance(X, pd.DataFrame):
        X = X.select_dtypes(["number", "bool"])
    activity = as_activity(X.mean(axis=2) if X.ndim == 3 else X)[0].rows(0, most_rows)
    strata = pd.factorize(strata[:most_rows])[0]
    noise = np.nan_to_num(activity - pd.DataFrame(activity).groupby(strata).mean().to_numpy()[strata])
    lagged, total = np.einsum("ij,ij->j", noise[1:], noise[:-1]), np.einsum("ij,ij->j", noise, noise)
    return (lagged[total > 0] / total[total > 0]).mean() if total.any() else 0.0
