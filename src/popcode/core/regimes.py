"""A posterior over a kind of movement as well as a point."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .checks import Floats, Indices, near_names
from .posterior import Posterior


class RegimePosterior(Posterior):
    """A `Posterior` under `Switching` dynamics. Its ``probability`` is summed over the regimes.

    Attributes
    ----------
    regimes : DataFrame
        The probability of each regime (a column) in each bin. A row sums to 1.
    """

    def __init__(self, summed: Posterior, regimes: pd.DataFrame, within: Callable[[int], Floats]) -> None:
        """``within(k)`` gives the (bins, points) probabilities given the k-th regime."""
        super().__init__(summed.space, summed.probability, summed._log_likelihood)
        self.regimes, self._within = regimes, within
        self._given: dict[int, Floats] = {}

    def given(self, regime: Any) -> Posterior:
        """The posterior of the position if the bin is in this regime.

        To save memory, the first call for a regime decodes the rows again, so ``X`` must not have changed.
        """
        if regime not in (names := self.regimes.columns.tolist()):
            raise ValueError(f"There is no regime {regime!r}. {near_names(regime, names)}")
        return Posterior(self.space, self._probability_given(names.index(regime)))

    def __getitem__(self, rows: Any) -> "RegimePosterior":
        picked = np.atleast_1d(np.arange(len(self))[rows])
        regimes = self.regimes.iloc[picked].reset_index(drop=True)
        return RegimePosterior(super().__getitem__(picked), regimes, partial(_rows_given, self, picked))

    def _probability_given(self, number: int) -> Floats:
        if number not in self._given:
            self._given[number] = self._within(number)
        return self._given[number]


def given_regime(joint: Floats, number: int) -> Floats:
    """``p(point | regime)`` from (bins, regimes, points). A regime that can't be says nothing more."""
    own = joint[:, number].copy()
    is_impossible = own.sum(axis=1) < 1e-300
    own[is_impossible] = joint[is_impossible].sum(axis=1)
    own /= own.sum(axis=1, keepdims=True)
    return own


def _rows_given(posterior: RegimePosterior, rows: Indices, number: int) -> Floats:
    return posterior._probability_given(number)[rows]
