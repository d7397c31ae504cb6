"""Class labels of any type."""

from typing import Any

import numpy as np
import pandas as pd

from .checks import Indices, listed

MAX_CLASSES = 2000
_FEW_ROWS = 1000


def find_labels(classes: np.ndarray, labels: Any) -> Indices:
    """The place of each label among the sorted ``classes``; -1 for a label that is not one."""
    if classes.dtype == object or np.asarray(labels).dtype.kind != classes.dtype.kind:
        return pd.Index(classes).get_indexer(pd.Index(labels))
    place = np.minimum(classes.searchsorted(labels), len(classes) - 1)
    return np.where(classes[place] == labels, place, -1)


def sorted_labels(y: Any) -> tuple[np.ndarray, Indices]:
    """The distinct labels, and each row's place among them."""
    values = np.asarray(y)
    if values.dtype.kind in "biuU" and len(values) <= _FEW_ROWS:  # sorting beats pandas's fixed cost
        labels = np.unique(values)
        return labels, labels.searchsorted(values)
    codes, seen = pd.factorize(values)
    if (codes < 0).any():
        raise ValueError(
            f"y has no label (NaN or None) in {np.count_nonzero(codes < 0)} rows. Leave them out."
        )
    if seen.dtype.kind == "c" or (seen.dtype.kind == "f" and np.isinf(seen).any()):
        raise ValueError(f"A label must be text or a finite real number, but y has {listed(seen)}.")
    if seen.dtype == object and len({isinstance(label, str) for label in seen}) > 1:
        raise ValueError(f"y mixes text and numbers: {listed(seen)}. Make every label the same kind.")
    if len(seen) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(seen):,} classes, and the limit is {MAX_CLASSES:,}. Use ContinuousDecoder."
        )
    labels, order = np.unique(seen.astype(values.dtype), return_inverse=True)
    return labels, order[codes]
