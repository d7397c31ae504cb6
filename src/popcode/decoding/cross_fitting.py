"""Fits any estimator as a likelihood, and scores stretches of its training data with fits that lack them."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import indexable

from ..core.activity import count_rows, read_activity, take_rows
from ..core.categories import Categories
from ..core.checks import Floats, Indices, check_paired, per_row
from ..core.directed import DirectedTrack
from ..core.folds import check_groups, inner_folds
from ..core.likelihood import LogLikelihoods, check_likelihood, prior_of
from ..core.spaces import Space
from ..core.sweeps import is_sorted_on
from ..core.track import Track
from ..dynamics.calibration import Stretch, spread_stretches
from ..dynamics.hmm import HiddenMarkovModel
from ..dynamics.learning import Path, known_rows
from .clusterless import ClusterlessDecoder, clusterless_twin_on
from .continuous import ContinuousDecoder
from .directions import learns_directions, twin_on
from .discrete import DiscreteDecoder
from .guards.left_out import LeftOut
from .streaming import takes_arrays

N_FOLDS = 5  # as a ContinuousDecoder has


class CrossFit:
    """``likelihood`` is a copy of the estimator, fitted on the rows whose ``y`` is known.

    If it calibrates, ``folds`` has each row's fold, and ``without[fold]`` is the likelihood that the other
    folds give. Our own decoders get that by subtracting the fold's sums, and others are fitted again.
    ``left_out`` is the likelihood's own account, in the rows of ``X``.
    """

    def __init__(self, estimator: Any, X: Any, y: Any, groups: Any, duration: Any) -> None:
        (X,) = indexable(X)
        check_paired(np.asarray(y), count_rows(X))
        self.likelihood, known = clone(estimator, safe=False), known_rows(y)
        self._data, self.folds, self.without = (X, y, groups, duration), np.full(len(known), -1), {}
        fit = getattr(type(estimator), "fit", None)
        calibrates = fit is not None and getattr(estimator, "calibrate", True)
        # A ContinuousDecoder leaves out unknown rows itself, and so never loads X whole.
        given = known | (fit in (ContinuousDecoder.fit, ClusterlessDecoder.fit))
        data = self._data if given.all() else self._take(np.flatnonzero(given))
        if calibrates and fit in (ContinuousDecoder.fit, DiscreteDecoder.fit, ClusterlessDecoder.fit):
            self.folds[given], self.without = self.likelihood._fit_with_folds(*data)
            calibrates = False
        elif fit is not None:
            _fit(self.likelihood, *data)
        check_likelihood(self.likelihood, "decoder")
        self.left_out = getattr(self.likelihood, "left_out_", LeftOut()).renumbered(np.flatnonzero(given))
        if calibrates:
            self._refit(estimator, np.setdiff1d(np.flatnonzero(known), self.left_out.lost_targets))

    def by_movement(self, path: Path) -> "CrossFit | None":
        """The fit with fields for each direction and speed on a track, if the estimator learns any."""
        if type(self.likelihood) is ContinuousDecoder and learns_directions(self.likelihood):
            twin: Any = twin_on
        elif type(self.likelihood) is ClusterlessDecoder and self.likelihood._learns_directions():
            twin = clusterless_twin_on
        else:
            return None
        assert isinstance(path.space, Track)
        (X, _, groups, duration), movement = self._data, path.movement()
        estimator = twin(DirectedTrack(path.space, movement.n_speeds), self.likelihood)
        targets = np.column_stack([path.values, movement.direction, movement.speed])
        return CrossFit(estimator, X, targets, groups, duration)

    def held_out(self, path: Path, dynamics_without: Callable[[np.ndarray], Any]) -> list[Stretch]:
        """Stretches of the path. ``dynamics_without(mask)`` gives dynamics that didn't see some rows.

        Each row is scored without its own fold. The prior and the dynamics lack a stretch's commonest fold.
        """
        truth, space = np.where(np.isin(self.folds, list(self.without)), path.points, -1), path.space

        @cache
        def model_without(fold: int) -> HiddenMarkovModel:
            prior = _moved_to(
                self.likelihood.space_, self.without[fold].space_, prior_of(self.without[fold]), 0
            )
            prior = prior.reshape(-1, space.size).sum(axis=0)  # over any directions and speeds
            model = HiddenMarkovModel(dynamics_without(self.folds == fold), space, prior / prior.sum())
            return model.at_width(path.bin_width)

        stretches = []
        for rows in spread_stretches(truth >= 0, space.size):
            commonest = int(np.bincount(self.folds[rows][truth[rows] >= 0]).argmax())
            logs = self._score(rows, np.where(truth[rows] >= 0, self.folds[rows], commonest))
            borders = np.r_[True, path.borders[rows][1:], True]
            stretches.append(
                Stretch(model_without(commonest), logs, borders, truth[rows], path.weights(rows))
            )
        return stretches

    def _score(self, rows: slice, folds: Indices) -> Floats:
        X, _, _, duration = self._take(rows)
        if self.left_out and takes_arrays(self.likelihood):
            X = self.left_out.blank(read_activity(self.likelihood, X), rows.start)
        space, logs = self.likelihood.space_, np.empty((len(folds), self.likelihood.space_.size))
        for fold in np.unique(folds):
            scored = LogLikelihoods(self.without[fold], X, duration)
            logs[folds == fold] = _moved_to(space, scored.space, scored[:][folds == fold], -np.inf)
        return logs

    def _refit(self, estimator: Any, rows: Indices) -> None:
        _, y, groups, _ = self._data
        space = self.likelihood.space_
        points, are_classes = space.index(np.asarray(y)[rows]), isinstance(space, Categories)
        strata = points if are_classes or is_sorted_on(space, points) else None
        groups = None if groups is None else np.asarray(groups)[rows]
        self.folds[rows] = folds = inner_folds(N_FOLDS, points, strata, groups, are_classes)[0]
        for fold in np.unique(folds).tolist():
            with suppress(ValueError):  # all rows could be fitted, so the other folds have too few
                self.without[fold] = _fit(clone(estimator, safe=False), *self._take(rows[folds != fold]))

    def _take(self, rows: Indices | slice) -> tuple[Any, Any, Any, Any]:
        """X, y, groups and duration of some rows."""
        X, y, groups, duration = self._data
        n_rows = len(self.folds)
        if isinstance(X, list | tuple) and not isinstance(rows, slice):
            X = [X[row] for row in rows]
        else:
            X = take_rows(X, rows)
        groups = None if groups is None else check_groups(np.asarray(groups), n_rows)[rows]
        duration = per_row("duration", duration, n_rows)[rows] if np.ndim(duration) else duration
        return X, np.asarray(y)[rows], groups, duration


def _fit(estimator: Any, X: Any, y: Any, groups: Any, duration: Any) -> Any:
    """Fit, with the groups and the duration if there are any and the estimator takes them."""
    parameters = inspect.signature(estimator.fit).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    given = {name: value for name, value in [("groups", groups), ("duration", duration)] if value is not None}
    estimator.fit(X, y, **{name: given[name] for name in given if takes_any or name in parameters})
    return estimator


def _moved_to(space: Space, own: Space, values: Floats, outside: float) -> Floats:
    """Values over a refit's ``own`` space, which may lack a class or have another range, over ``space``."""
    if np.array_equal(own.points, space.points):
        return values
    nearest, inside = own.locate(space.points)
    return np.where(inside | (not isinstance(space, Categories)), values[..., nearest], outside)
