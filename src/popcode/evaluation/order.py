"""Tell from the rows' order whether they are separate trials or a time series.

The answer decides how rows are split, how labels are permuted, and what counts as independent.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..core.activity import as_activity, take_rows
from ..core.checks import Indices
from ..core.folds import first_rows, number_runs, repeat_rate
from ..core.sweeps import is_sweep
from .targets import Targets

MANY_GROUPS = 10  # fewer groups are taken for sessions, and more for trials or runs
_FEW_LEVELS = 24  # with more sorted stimuli than this, neighboring ones share a stratum
_SORTED_STRATUM = 10
_SHORTEST_TRIAL = 3  # rows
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
    trials : (rows,) array or None
        Each row's trial, if trials have several rows: such groups, or else long runs of one target.
    among_trials : Order or None
        The order of those trials.
    """

    is_series: bool
    sorted_by: Indices | None
    has_labeled_groups: bool
    trials: Indices | None
    among_trials: "Order | None"


def read_order(X: Any, targets: Targets, groups: Indices | None, is_sequential: bool = False) -> Order:
    """Look at the order of the targets and, where they are sorted, at the noise."""
    levels = targets.levels()
    labeled = groups is not None and is_constant_within(groups, levels)
    has_many_groups = groups is not None and groups.max() + 1 >= MANY_GROUPS
    if groups is not None and not has_many_groups:
        levels = pd.factorize(levels * MANY_GROUPS + groups)[0]
    strata = _sorted_strata(targets, levels, is_sequential)
    if strata is None:
        is_series = is_sequential or neighbor_correlation(targets) > 3 / np.sqrt(len(targets))
    else:
        is_series = _noise_correlation(X, strata) > _CARRY_OVER
    trials, among_trials = groups if labeled else None, None
    if is_series and strata is None and not (labeled or has_many_groups):
        trials = _trials_in(levels)
    if trials is not None:
        firsts = first_rows(trials)
        among_trials = read_order(take_rows(X, firsts), targets[firsts], None)
    return Order(bool(is_series), strata, labeled, trials, among_trials)


def is_constant_within(groups: Indices, values: np.ndarray) -> bool:
    """Whether each group has one value, along the last axis."""
    return bool((values == values[..., first_rows(groups)[groups]]).all())


def neighbor_correlation(targets: Targets) -> float:
    """How alike neighboring targets are: 0 in a random order, and near 1 in a slow series."""
    if targets.classes is not None:
        return repeat_rate(targets.values)
    correlations = []
    for column, period in zip(targets.values.T, targets.periods, strict=True):
        points = np.exp(2j * np.pi * column / period) if period else column
        points = points - points.mean()
        correlations.append(np.vdot(points[1:], points[:-1]).real / (np.vdot(points, points).real or 1))
    return max(correlations)


def _trials_in(levels: Indices) -> Indices | None:
    """Stretches of one length, if the target changes only between them; or else its runs, if all are long."""
    changes = np.flatnonzero(np.diff(levels)) + 1
    if len(changes) < 3:
        return None
    if (length := np.gcd.reduce(changes)) > 1:
        return np.arange(len(levels)) // length
    return number_runs(levels) if np.diff(changes).min() >= _SHORTEST_TRIAL else None


def _sorted_strata(targets: Targets, levels: Indices, is_sequential: bool) -> Indices | None:
    runs, n_levels = number_runs(levels), levels.max() + 1
    has_repeats = 2 * n_levels <= len(levels)
    if targets.classes is not None:
        return levels if has_repeats and runs[-1] + 1 < 2 * n_levels else None
    if not is_sweep(targets.values, targets.periods):
        return None  # runs of one value in any other order may be the bins of trials
    if has_repeats and n_levels <= _FEW_LEVELS:
        return levels
    return None if is_sequential else runs // _SORTED_STRATUM


def _noise_correlation(X: Any, strata: Indices, most_rows: int = 5000) -> float:
    """The mean over neurons of the lag-one autocorrelation about each stratum's mean."""
    if isinstance(X, pd.DataFrame):
        X = X.select_dtypes(["number", "bool"])
    activity = as_activity(X.mean(axis=2) if X.ndim == 3 else X)[0].rows(0, most_rows)
    strata = pd.factorize(strata[:most_rows])[0]
    noise = np.nan_to_num(activity - pd.DataFrame(activity).groupby(strata).mean().to_numpy()[strata])
    lagged, total = np.einsum("ij,ij->j", noise[1:], noise[:-1]), np.einsum("ij,ij->j", noise, noise)
    return (lagged[total > 0] / total[total > 0]).mean() if total.any() else 0.0
