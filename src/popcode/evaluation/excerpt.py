"""The held-out posterior of one stretch of a time series, which is kept to be looked at."""

from typing import Any, NamedTuple

import numpy as np

from ..core.checks import Indices
from ..core.posterior import Posterior
from .problem import Outcomes, Problem

_ROWS = 400


class Excerpt(NamedTuple):
    """The ``posterior`` of some consecutive tested ``rows`` of ``X``, and their ``truth``."""

    rows: Indices
    posterior: Posterior
    truth: np.ndarray

    @classmethod
    def taken_from(cls, outcomes: Outcomes, problem: Problem) -> "Excerpt | None":
        """Removes the pieces that `piece_of` has put among the outcomes."""
        pieces: Any = outcomes.pop("excerpt", [])
        if not len(pieces):
            return None
        rows, probability = (np.concatenate([piece[name] for piece in pieces]) for name in ("rows", "own"))
        posterior = Posterior(pieces[0]["space"], probability)
        return cls(problem.rows[rows], posterior, problem.targets.given[rows])


def choose_rows(problem: Problem) -> tuple[int, Indices]:
    """The middle split, and the stretch of its tests in which the target moves most."""
    split = len(problem.splits) // 2
    rows = problem.splits.test_rows(split)
    if not problem.design.is_series or problem.targets.classes is not None or len(rows) < 2:
        return split, rows[:0]
    if len(rows) <= _ROWS:
        return split, rows
    steps = np.linalg.norm(problem.targets[rows[1:]].errors(problem.targets.values[rows[:-1]]), axis=1)
    moved = np.r_[0, np.minimum(steps, np.quantile(steps, 0.98)).cumsum()]  # a leap is no faster
    first = (moved[_ROWS - 1 :] - moved[: 1 - _ROWS]).argmax()
    return split, rows[first : first + _ROWS]


def piece_of(posterior: Any, rows: Indices, wanted: Indices) -> np.ndarray:
    """The part of some rows' posterior that is ``wanted``, as an array of one piece or none."""
    if not isinstance(posterior, Posterior) or not (is_kept := np.isin(rows, wanted)).any():
        return np.empty(0, dtype=object)
    return np.array(
        [{"rows": rows[is_kept], "own": posterior.probability[is_kept], "space": posterior.space}]
    )
