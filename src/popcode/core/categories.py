"""Class labels of any type, as a space."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .checks import Floats, Indices, listed
from .spaces import Space

MAX_CLASSES = 2000


class Categories(Space):
    """Labels with no order, such as "left" and "right". Any two different ones are 1 apart.

    Examples
    --------
    >>> Categories(["rest", "run"]).index(["run", "run", "rest"])
    array([1, 1, 0])
    """

    def __init__(self, labels: ArrayLike) -> None:
        self.points = np.asarray(labels)
        if self.points.ndim != 1 or not 0 < len(set(self.points.tolist())) == len(self.points):
            raise ValueError(f"Categories needs a list of different labels, but got {labels!r}.")
        self.size = len(self.points)

    def distance(self, a: ArrayLike, b: ArrayLike) -> Floats:
        return np.not_equal(a, b).astype(np.float64)

    def locate(self, values: ArrayLike) -> tuple[Indices, np.ndarray]:
        place = find_labels(self.points, np.ravel(values))
        return np.maximum(place, 0), place >= 0

    def covers(self, values: ArrayLike) -> np.ndarray:
        return self.locate(values)[1]

    def index(self, values: ArrayLike) -> Indices:
        """The place of each label among the ``points``."""
        place, is_known = self.locate(values)
        if not is_known.all():
            raise ValueError(
                f"y has labels that the decoder doesn't: {listed(pd.unique(np.ravel(values)[~is_known]))}. "
                f"It has {listed(self.points)}. With partial_fit, pass all classes in the first call."
            )
        return place

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Categories) and self.points.tolist() == other.points.tolist()

    def __hash__(self) -> int:
        return hash(tuple(self.points.tolist()))

    def __repr__(self) -> str:
        return f"Categories([{listed(self.points)}])"


def find_labels(classes: np.ndarray, labels: Any) -> Indices:
    """The place of each label among ``classes``; -1 for a label that is not one."""
    kind = object if classes.dtype.kind in "UO" else None  # pandas's own text type is slow to make
    return pd.Index(classes, kind).get_indexer(pd.Index(labels, kind))


def sorted_labels(y: Any) -> tuple[np.ndarray, Indices]:
    """The distinct labels, and each row's place among them."""
    values = np.asarray(y)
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


def check_are_classes(labels: np.ndarray, n_rows: int) -> None:
    """Refuse the distinct values of a ``y`` that is plainly a continuous stimulus."""
    if labels.dtype.kind == "f" and len(labels) > n_rows / 2 and (labels % 1).any():
        raise ValueError(
            f"Unknown label type: continuous. y has {len(labels)} values in {n_rows} rows, such as "
            f"{labels[0]:g}, which are no classes. For a continuous stimulus, use ContinuousDecoder."
        )
