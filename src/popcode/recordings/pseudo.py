"""Pseudo-populations: neurons that were recorded apart, put side by side as if together."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_Session = tuple[Any, ArrayLike]


class PseudoPopulation:
    """Neurons from separate sessions, joined by drawing trials that have the same label.

    A draw uses each real trial at most once. So however its rows are split, by you or within a
    decoder, no trial lies on both sides. Neurons of one session keep their shared noise. Noise
    that neurons of different sessions would have shared is absent, which usually flatters decoding.

    Parameters
    ----------
    sessions : list or dict of (X, y)
        For each session, its activity and a label per trial. ``X`` is (trials,) for one neuron,
        (trials, neurons) or (trials, neurons, bins). Trials without a label are left out.
    min_trials : int
        Leave out the sessions that have fewer trials than this of some class. With 0, none is.
    classes : array-like, optional
        The labels to draw. By default, every label of any session.

    Attributes
    ----------
    classes : ndarray of shape (classes,)
    trial_counts : DataFrame of shape (sessions, classes)
    neurons : DataFrame
        The ``session`` and ``neuron`` of each column of a draw.
    left_out : list
        The sessions with fewer than ``min_trials``.

    Examples
    --------
    >>> monday = ([3, 4, 9, 8], ["left", "left", "right", "right"])
    >>> friday = ([[7, 0], [1, 5], [6, 1], [2, 6], [8, 0]], ["right", "left", "right", "left", "right"])
    >>> X, y = PseudoPopulation([monday, friday]).sample()
    >>> X.shape, y.tolist()
    ((4, 3), ['left', 'right', 'left', 'right'])
    """

    def __init__(
        self,
        sessions: Iterable[_Session] | Mapping[Hashable, _Session],
        *,
        min_trials: int = 0,
        classes: ArrayLike | None = None,
    ) -> None:
        named = dict(sessions.items() if isinstance(sessions, Mapping) else enumerate(sessions))
        if not named:
            raise ValueError("A pseudo-population needs at least one session, as a pair (X, y).")
        read = {name: _read_session(name, *session) for name, session in named.items()}
        if classes is None:
            classes = np.unique(np.concatenate([y[~pd.isna(y)] for _, y, _ in read.values()]))
        self.classes = np.asarray(classes)
        index = pd.Index(self.classes)
        codes = {name: index.get_indexer(pd.Index(y)) for name, (_, y, _) in read.items()}
        counts = {name: np.bincount(code[code >= 0], minlength=len(index)) for name, code in codes.items()}
        kept = [name for name in named if counts[name].min() >= min_trials]
        if not kept:
            most = max(count.min() for count in counts.values())
            raise ValueError(f"No session has min_trials={min_trials} of every class. The best has {most}.")

        self.left_out = [name for name in named if name not in kept]
        self.trial_counts = pd.DataFrame([counts[name] for name in kept], index=kept, columns=index)
        self.neurons = pd.DataFrame(
            [(name, neuron) for name in kept for neuron in read[name][2]], columns=["session", "neuron"]
        )
        self._activity = [read[name][0] for name in kept]
        by_class = [
            np.argsort(codes[name], kind="stable")[np.count_nonzero(codes[name] < 0) :] for name in kept
        ]
        self._trials = np.concatenate(by_class)
        if len({X.shape[2:] for X in self._activity}) > 1:
            shapes = sorted({X.shape for X in self._activity})
            raise ValueError(f"Sessions must have the same time bins, but X has the shapes {shapes}.")

    def trials(self, n_trials: int | None = None, *, random_state: Any = 0) -> np.ndarray:
        """The real trials behind `sample` with the same arguments: row numbers, (rows, sessions)."""
        n_trials = self._check_count(n_trials)
        rng = np.random.default_rng(random_state)
        trials, counts = self._trials.copy(), self.trial_counts.to_numpy().ravel()
        places = np.cumsum(counts) - counts + np.arange(n_trials)[:, None]
        for drawn, place in enumerate(
            places
        ):  # Fisher and Yates's shuffle, in every session and class at once
            other = place + (rng.random(len(counts)) * (counts - drawn)).astype(np.intp)
            trials[place], trials[other] = trials[other], trials[place]
        return (
            trials[places]
            .reshape(n_trials, len(self._activity), -1)
            .swapaxes(1, 2)
            .reshape(-1, len(self._activity))
        )

    def sample(self, n_trials: int | None = None, *, random_state: Any = 0) -> tuple[np.ndarray, np.ndarray]:
        """Draw ``n_trials`` pseudo-trials of each class; by default as many as every session has.

        Returns
        -------
        X : ndarray of shape (rows, neurons) or (rows, neurons, bins)
        y : ndarray of shape (rows,)
        """
        trials = self.trials(n_trials, random_state=random_state)
        X = np.concatenate([X[rows] for X, rows in zip(self._activity, trials.T, strict=True)], axis=1)
        return X, np.resize(self.classes, len(X))

    def _check_count(self, n_trials: int | None) -> int:
        if n_trials is not None and n_trials < 1:
            raise ValueError(f"n_trials must be at least 1; got {n_trials}.")
        counts = self.trial_counts.to_numpy()
        wanted = n_trials or max(counts.min(), 1)
        if wanted > counts.min():
            session, label = np.unravel_index(counts.argmin(), counts.shape)
            raise ValueError(
                f"Cannot draw {wanted} trials a class: session {self.trial_counts.index[session]} has "
                f"{counts.min()} of class {self.classes[label]}, and a trial drawn twice would leak. "
                f"Draw fewer, or leave such sessions out with min_trials={wanted}."
            )
        return int(wanted)

    def __repr__(self) -> str:
        return (
            f"PseudoPopulation({len(self.neurons)} neurons from {len(self.trial_counts)} sessions, "
            f"{len(self.classes)} classes, {self.trial_counts.to_numpy().min()} trials a class)"
        )


def _read_session(name: Hashable, X: Any, y: ArrayLike) -> tuple[np.ndarray, np.ndarray, Iterable]:
    """The activity as (trials, neurons, ...), the labels, and the neurons' names."""
    activity, labels = np.asarray(X), np.asarray(y)
    if not 1 <= activity.ndim <= 3 or labels.shape != activity.shape[:1]:
        raise ValueError(
            f"Session {name} needs X with a row a trial and y with a label a trial; "
            f"got the shapes {activity.shape} and {labels.shape}."
        )
    if activity.ndim == 1:
        activity = activity[:, None]
    return activity, labels, getattr(X, "columns", range(activity.shape[1]))
