"""Units that appear, vanish or drift. Where the target also changes slowly, they can fake a result."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

N_BLOCKS = 10
SURE_SPIKES = 30  # a silence counts where this many spikes were due
DRIFT_FACTOR = 3


def unstable_units(X: Any, conditions: ArrayLike | None = None) -> dict[Any, str]:
    """Name the units that are silent at the start or the end, or whose rate changes threefold.

    Parameters
    ----------
    X : (samples, neurons) array or DataFrame
        Spike counts, in the order in which they were recorded.
    conditions : (samples,) array_like, optional
        Each row's class or place. A unit is compared with its own mean in each, so that tuning is not
        taken for drift.

    Returns
    -------
    dict
        "appears", "vanishes" or "drifts", by the label or the column of each such unit.

    Examples
    --------
    >>> X = np.full((100, 2), 5)
    >>> X[60:, 1] = 0
    >>> unstable_units(X)
    {1: 'vanishes'}
    """
    from scipy.sparse import csr_array

    from ..core.activity import block_rows  # these load scikit-learn, which reading a file doesn't need
    from ..core.folds import group_codes

    values = X.to_numpy() if isinstance(X, pd.DataFrame) else X if hasattr(X, "dtype") else np.asarray(X)
    n_rows, n_neurons = values.shape
    if n_rows < 2 * N_BLOCKS:
        return {}
    codes = np.zeros(n_rows, int) if conditions is None else group_codes(conditions, n_rows)
    n_conditions, step = codes.max() + 1, block_rows(n_neurons)
    sums = np.zeros((2, N_BLOCKS * n_conditions, n_neurons))
    for first in range(0, n_rows, step):
        counts = np.asarray(values[first : first + step], dtype=np.float32)
        if (counts < 0).any() or np.isinf(counts).any():
            return {}
        own, is_recorded = np.arange(len(counts)), ~np.isnan(counts)
        cells = (first + own) * N_BLOCKS // n_rows * n_conditions + codes[first : first + step]
        adder = csr_array((np.ones(len(own), np.float32), (cells, own)), (sums.shape[1], len(own)))
        sums += adder @ np.where(is_recorded, counts, 0), adder @ is_recorded
    spikes, rows = sums.reshape(2, N_BLOCKS, n_conditions, n_neurons)
    seen = spikes.sum(axis=1)
    due = (rows * spikes.sum(axis=0) / rows.sum(axis=0).clip(1)).sum(axis=1)

    early, late = (seen[part].sum(axis=0) for part in (slice(3), slice(-3, None)))
    due_early, due_late = (due[part].sum(axis=0) for part in (slice(3), slice(-3, None)))
    low, high = np.sort([early * due_late, late * due_early], axis=0)
    verdicts = np.select(
        [
            (due * (np.cumsum(seen[::-1], axis=0)[::-1] == 0)).sum(axis=0) >= SURE_SPIKES,
            (due * (np.cumsum(seen, axis=0) == 0)).sum(axis=0) >= SURE_SPIKES,
            (high > DRIFT_FACTOR * low) & (np.minimum(due_early, due_late) >= SURE_SPIKES),
        ],
        ["vanishes", "appears", "drifts"],
        "",
    )
    labels = getattr(X, "columns", range(n_neurons))
    return {label: verdict for label, verdict in zip(labels, verdicts.tolist(), strict=True) if verdict}
