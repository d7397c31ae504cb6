"""Each neuron's tuning as it was observed and as a decoder fitted it, and how much each neuron matters."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from ..core.activity import Activity, as_activity, read_activity, take_rows
from ..core.checks import Floats, Indices, check_count, listed, near_names, per_row
from ..core.durations import duration_for, is_samples
from ..core.grids import Circle, Grid, Line
from ..core.parallel import tile_rows
from ..core.spaces import Space
from ..recordings.marked import without_marks
from . import routing
from .problem import indexable
from .targets import Targets, read_targets

_EVIDENCE_ROWS = 20_000  # spread evenly; more would not change a ranking
_SIGN_ROWS = 1000  # enough to show whether activity goes below zero


@dataclass(frozen=True, repr=False, eq=False)
class TuningCurves:
    """Observed and fitted tuning. `tuning_curves` makes it.

    Attributes
    ----------
    neurons : (neurons,) Index
        Their labels, or their column numbers.
    bins : Space or (classes,) array
        Where the activity was averaged: the classes, a maze's points, or a coarse grid over at most two
        dimensions.
    observed, standard_error : (neurons, bins) arrays
        The mean in each bin, and its standard error if rows are independent. NaN where there are no rows.
    points : Space, (classes,) array or None
    fitted : (neurons, points) array or None
        The decoder's own curves, if it has any.
    unit : str
        ``"Hz"``, the traces' own unit, or ``""`` where it is unknown.
    importance : Series
        By neuron, largest first. Its name says what it measures: the decoder's ``evidence`` in nats a
        sample, or else the share of the neuron's variance that the target explains.
    visited : (points,) array or True
        In two dimensions, whether rows lie at or closely around each point. Elsewhere ``fitted`` is a guess.
    """

    neurons: pd.Index
    bins: Space | np.ndarray
    observed: Floats
    standard_error: Floats
    points: Space | np.ndarray | None
    fitted: Floats | None
    unit: str
    importance: pd.Series
    visited: np.ndarray | bool = True

    def column(self, neuron: Any) -> int:
        """The row of a neuron in ``observed`` and ``fitted``."""
        if neuron not in self.neurons:
            raise ValueError(f"There is no neuron {neuron!r}. {near_names(neuron, self.neurons)}")
        return self.neurons.tolist().index(neuron)

    def to_frame(self) -> pd.DataFrame:
        """A row for each neuron and bin, with the fitted curve's value at the nearest point."""
        values = self.bins.points if isinstance(self.bins, Space) else self.bins
        neuron, place = np.indices(self.observed.shape).reshape(2, -1)
        stimulus = pd.DataFrame(values[place]).add_prefix("target_")
        table = {
            "neuron": self.neurons[neuron],
            **({"target": values[place]} if values.ndim == 1 else stimulus.to_dict("series")),
            "observed": self.observed.ravel(),
            "standard_error": self.standard_error.ravel(),
        }
        if self.fitted is not None:
            nearest = self.points.index(values) if isinstance(self.points, Space) else slice(None)
            table["fitted"] = self.fitted[:, nearest].ravel()
        return pd.DataFrame(table | {"unit": self.unit})

    def __repr__(self) -> str:
        return f"TuningCurves({len(self.neurons):,} neurons, {self.observed.shape[1]} bins)"


def tuning_curves(
    decoder: Any,
    X: Any,
    y: ArrayLike,
    *,
    duration: ArrayLike | None = None,
    period: float | None = None,
    n_bins: int | None = None,
    unit: str | None = None,
) -> TuningCurves:
    """Average each neuron's activity by target, beside the curves that a decoder fitted.

    Parameters
    ----------
    decoder : fitted estimator
        One without tuning curves, such as a linear decoder or a pipeline, gives only the observed tuning.
    X, y, duration, period
        As in `cross_validate`. Give ``duration`` only if it was given to ``fit``.
    n_bins : int, optional
        The number of bins along each axis of a continuous target: by default 20 on one axis, or 12.
    unit : str, optional
        The unit of imaging traces, which are then shown as they are, and not as rates. An ``X`` from
        `popcode.io.read_samples` knows its own. Activity that is ever negative is never a rate.

    Returns
    -------
    TuningCurves
    """
    targets, rows = read_targets(decoder, y, period)
    duration, X = duration_for(routing.innermost(decoder), X, duration), X.X if is_samples(X) else X
    unit = unit or (X.attrs.get("unit") if isinstance(X, pd.DataFrame) else None)
    X = indexable(without_marks(X))
    if len(y) != X.shape[0]:  # type: ignore[arg-type]
        raise ValueError(f"X has {X.shape[0]} rows and y has {len(y)}.")  # type: ignore[arg-type]
    seconds = None if duration is None else per_row("duration", duration, X.shape[0], above=True)[rows]
    X = X if len(rows) == X.shape[0] else take_rows(X, rows)
    transformers, model = routing.unwrap(decoder)[0], routing.innermost(decoder)
    has_curves = not transformers and hasattr(model, "rates_") and len(targets.periods) <= 2
    activity, labels = (read_activity(model, X), model.neuron_labels_) if has_curves else as_activity(X)
    neurons = pd.Index(range(activity.shape[1]) if labels is None else labels.tolist(), name="neuron")

    points = None if not has_curves else model.space_ if targets.classes is None else model.classes_
    if n_bins is None:
        n_bins = 20 if len(targets.periods) == 1 else 12
    bins, place = _bin_targets(targets, points, check_count("n_bins", n_bins, 2))
    seconds_known = known_duration(decoder) if seconds is None else seconds
    in_hz = getattr(model, "units", None) == "hz"
    if unit is None and np.nanmin(activity.rows(0, _SIGN_ROWS), initial=0) < 0:
        unit = ""
    fitted = model.rates_ if has_curves else None
    if unit is None or unit == "Hz":
        unit = "Hz" if in_hz or seconds_known is not None else ""
    elif fitted is not None and not in_hz:
        fitted = fitted * np.median(
            1.0 if seconds_known is None else seconds_known
        )  # it took them for counts
    divisor = np.broadcast_to(
        1.0 if unit != "Hz" or in_hz or seconds_known is None else seconds_known, len(rows)
    )
    n, means, squares = _moments(activity, divisor, place, bins.size)
    if has_curves and hasattr(model, "neuron_evidence"):
        importance = pd.Series(_mean_evidence(model, X, targets, seconds), neurons, name="evidence")
    else:
        importance = pd.Series(_variance_explained(n, means, squares), neurons, name="variance_explained")
    return TuningCurves(
        neurons,
        bins,
        np.where(n > 0, means, np.nan).T,
        np.sqrt(squares / np.where(n > 1, n * (n - 1), np.nan)).T,
        points,
        fitted,
        unit,
        importance.sort_values(ascending=False, kind="stable"),
        _visited(points, targets.values) if isinstance(points, Space) and points.ndim == 2 else True,
    )


def known_duration(decoder: Any) -> float | None:
    """The seconds in a row, if a fitted decoder was told them. The default of 1 may be anything."""
    duration = getattr(routing.innermost(decoder), "duration_", None)
    return None if duration == 1 else duration


def _bin_targets(targets: Targets, points: Any, n_bins: int) -> tuple[Space | np.ndarray, Indices]:
    if targets.classes is not None:
        if points is None:
            return targets.classes, targets.values
        places = pd.Index(points).get_indexer(pd.Index(targets.classes))
        if (places < 0).any():
            raise ValueError(
                f"y has classes that the decoder doesn't: {listed(targets.classes[places < 0])}."
            )
        return points, places[targets.values]
    columns = targets.values[:, :2]
    if points is None:
        axes = [
            Circle(period, 2) if period else Line(column.min(), column.min() + (np.ptp(column) or 1), 2)
            for column, period in zip(columns.T, targets.periods, strict=False)
        ]
        points = reduce(operator.mul, axes)
    bins = points.with_points(n_bins) if isinstance(points, Grid) else points
    return bins, bins.index(columns)


def _visited(space: Space, positions: Floats) -> np.ndarray:
    """The points with rows, and the gaps among them that are no wider than is usual between neighbors."""
    from scipy.spatial import KDTree

    step = [axis.step for axis in space.axes] if isinstance(space, Grid) else getattr(space, "spacing", 1.0)
    places, has_rows = space.points / step, np.bincount(space.index(positions), minlength=space.size) > 0
    if has_rows.sum() < 2:
        return has_rows
    tree = KDTree(places[has_rows])
    reach = 1.01 * np.quantile(tree.query(places[has_rows], 2)[0][:, 1], 0.95)
    is_far = tree.query(places)[0] > reach
    return has_rows | (KDTree(places[is_far]).query(places)[0] > reach)


def _moments(
    activity: Activity, divisor: Floats, place: Indices, n_bins: int
) -> tuple[Floats, Floats, Floats]:
    """The number of values, their mean and their squares about it, each (bins, neurons)."""
    membership = sparse.csc_array((np.ones(len(place)), (place, np.arange(len(place)))), (n_bins, len(place)))
    sums = np.zeros((3, n_bins, activity.shape[1]))
    shift, step = np.nan_to_num(activity.rows(0, 1)) / divisor[0], 16 * tile_rows(activity.shape[1])
    for start in range(0, len(activity), step):
        values = activity.rows(start, start + step) / divisor[start : start + step, None] - shift
        is_recorded = ~np.isnan(values)
        values[~is_recorded] = 0
        sums += [membership[:, start : start + step] @ each for each in (is_recorded, values, values**2)]
    n, first, second = sums
    means = first / np.maximum(n, 1)
    return n, shift + means, np.maximum(second - first * means, 0)


def _mean_evidence(model: Any, X: Any, targets: Targets, seconds: Floats | None) -> Floats:
    rows = np.linspace(0, len(targets) - 1, min(len(targets), _EVIDENCE_ROWS)).astype(np.intp)
    duration = None if seconds is None else seconds[rows]
    return model.neuron_evidence(take_rows(X, rows), targets.given[rows], duration).mean(axis=0)


def _variance_explained(n: Floats, means: Floats, squares: Floats) -> Floats:
    """Epsilon squared: the share of variance between bins, less what noise alone would put there."""
    count, n_bins = n.sum(axis=0), (n > 0).sum(axis=0)
    within = squares.sum(axis=0)
    total = within + (n * (means - (n * means).sum(axis=0) / np.maximum(count, 1)) ** 2).sum(axis=0)
    unexplained = within * (count - 1) / np.maximum(count - n_bins, 1)
    return np.divide(
        total - unexplained, total, out=np.zeros_like(total), where=(total > 0) & (count > n_bins)
    )
