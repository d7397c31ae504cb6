"""What a file's trial numbers say: which rows belong together, and when they were recorded."""

from typing import Any

import numpy as np
import pandas as pd

from ...core.folds import is_constant_within, number_runs
from ...recordings.samples import Samples
from ...recordings.signal import MOST_CLASSES


def use_trial_numbers(samples: Samples, name: Any, numbers: np.ndarray, bins: Any, may_group: bool) -> None:
    """Set the ``ordered`` and, if it ``may_group`` them, the ``groups`` of samples that have their target.

    Numbers that recur are one trial's rows if those have one target, or each its own of the ``bins``.
    Otherwise they count anew in each session or condition, and say nothing of the order.
    """
    trials = pd.factorize(numbers, use_na_sentinel=False)[0]
    y = pd.DataFrame(np.asarray(samples.y).reshape(len(trials), -1))
    targets = y.groupby(list(y), dropna=False, sort=False).ngroup().to_numpy()
    is_unique = trials.max() + 1 == len(trials)
    numbers_the_classes = trials.max() == targets.max() < MOST_CLASSES
    has_one_target = is_constant_within(trials, targets) and not numbers_the_classes
    has_each_bin_once = (
        bins is not None
        and not pd.Series(bins).is_unique
        and pd.MultiIndex.from_arrays([trials, bins]).is_unique
    )
    if not (is_unique or has_one_target or has_each_bin_once):
        if (
            may_group
            and samples.groups is not None
            and is_constant_within(runs := number_runs(trials), targets)
        ):
            samples.groups = runs
        return
    if may_group and samples.groups is None and not is_unique:
        samples.groups = numbers
        samples.notes.append(f"Rows with the same {name!r} are one group.")
    if numbers.dtype.kind in "iuf" and not np.isnan(numbers).any() and (numbers[1:] < numbers[:-1]).any():
        samples.ordered = numbers
        samples.notes.append(f"The rows were recorded in the order of {name!r}.")
