"""Live decoding: bins come one at a time, and each gets its estimate at once."""

from abc import ABC, abstractmethod
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..core.activity import count_rows, read_activity
from ..core.categories import Categories
from ..core.checks import check_number, check_option
from ..core.durations import duration_for
from ..core.likelihood import LogLikelihoods, check_likelihood
from ..core.spaces import ESTIMATES


def check_fitted(decoder: Any) -> None:
    """``check_is_fitted``, which by itself takes longer than decoding a bin."""
    if not getattr(decoder, "__sklearn_is_fitted__", bool)():
        check_is_fitted(decoder)


def takes_arrays(likelihood: Any) -> bool:
    """Whether it is ours. A user's own ``log_likelihood`` gets ``X`` as it came, live as in a batch."""
    return getattr(likelihood.log_likelihood, "takes_tiles", False)


def estimate_of(likelihood: Any) -> str:
    """The summary of a posterior that stands for it: the likelihood's ``estimate``, or else the mean."""
    if isinstance(likelihood.space_, Categories):
        return "mode"
    name = getattr(likelihood, "estimate", "mean")
    return "mean" if callable(name) else check_option("estimate", name, ESTIMATES)


class Stream(ABC):
    """A fitted decoder's running state. Get one from the decoder's ``stream()``.

    However the bins are split among calls of `step`, the estimates are those that ``predict``
    gives for all of them as one run.

    A subclass gives ``reset`` and ``_advance``.
    """

    _finds_infinity = False  # whether ``_advance`` refuses it by itself, which spares a live step the search

    def __init__(self, decoder: Any, likelihood: Any = None, duration: float | None = None) -> None:
        """``likelihood`` is what scores the bins, if anything does. ``duration`` is their width."""
        if likelihood is None:
            check_fitted(decoder)
        self.decoder, self._likelihood = decoder, likelihood
        self.duration = None if duration is None else check_number("duration", duration, 0, above=True)
        self.n_features_in_: Any = getattr(decoder, "n_features_in_", None)
        self.neuron_labels_ = getattr(decoder, "neuron_labels_", getattr(decoder, "feature_names_in_", None))
        self._takes_arrays = likelihood is None or takes_arrays(likelihood)

    def step(self, x: Any) -> Any:
        """Decode the next bin, or the next few.

        Parameters
        ----------
        x : (neurons,) or (bins, neurons) array_like
            Activity in the units of the fit; NaN where a neuron was not recorded. The labels of a Series
            or a DataFrame are matched to the fit's. For your own likelihood, a number or a row of numbers is
            one bin, and anything else is a slice of its ``X``.

        Returns
        -------
        One estimate, a scalar or (dims,), for one bin. Otherwise a row for each bin.
        """
        is_row = type(x) is np.ndarray and x.shape == (self.n_features_in_,) and x.dtype.kind in "biuf"
        if (
            is_row
            and self._takes_arrays
            and (self._finds_infinity or x.dtype.kind != "f" or not np.isinf(x).any())
        ):
            return self._advance(x.astype(np.float64)[None], self.duration)[0]
        if isinstance(x, pd.Series):
            return self._advance(self._checked(x.to_frame().T), self.duration)[0]
        if self._takes_arrays and np.ndim(x) < 2:
            return self._advance(self._checked(np.reshape(x, (1, -1))), self.duration)[0]
        if _is_one_bin(x):
            return self._advance(np.asarray(x)[None], self.duration)[0]
        return self._advance(self._checked(x), duration_for(self._likelihood, x, self.duration))

    @abstractmethod
    def reset(self) -> None:
        """Start a new run with the next bin. A channel that was found to be bad stays so while it is."""

    @abstractmethod
    def _advance(self, X: Any, duration: Any) -> np.ndarray:
        """An estimate for each of the next bins, of which there may be none. ``duration`` may be None."""

    def _checked(self, X: Any) -> Any:
        """Bins as C-ordered floats, in the fit's order of neurons, unless the likelihood is a user's."""
        if not self._takes_arrays:
            return X
        if not count_rows(X):
            return np.empty((0, self.n_features_in_))
        return read_activity(self, X).rows()

    def __repr__(self) -> str:
        return f"<Stream of {type(self.decoder).__name__}>"


def _is_one_bin(x: Any) -> bool:
    """Whether ``x`` is a number, or a row of numbers."""
    if isinstance(x, list | tuple):
        return len(x) > 0 and all(isinstance(each, Number | np.generic) for each in x)
    return isinstance(x, Number) or (getattr(x, "ndim", 2) < 2 and x.dtype.kind in "biuf")


class StatelessStream(Stream):
    """A stream that sees each bin alone: over any fitted estimator's ``predict``, or any `Likelihood`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> live = StatelessStream(LinearRegression().fit([[0, 1], [1, 0], [1, 1]], [2.0, 4.0, 6.0]))
    >>> round(float(live.step([1, 1])), 6)
    6.0
    """

    def __init__(self, decoder: Any, duration: float | None = None) -> None:
        self._is_likelihood = hasattr(decoder, "log_likelihood") or not hasattr(decoder, "predict")
        likelihood = check_likelihood(decoder, "decoder") if self._is_likelihood else None
        super().__init__(decoder, likelihood, duration)

    def reset(self) -> None:
        """There is nothing to forget."""

    def _advance(self, X: Any, duration: Any) -> np.ndarray:
        decoder = self.decoder
        if not count_rows(X):
            if self._is_likelihood:
                return decoder.space_.points[:0]
            return self._advance(np.zeros((1, X.shape[1])), None)[:0]
        if not hasattr(decoder, "predict"):
            return LogLikelihoods(decoder, X, duration).estimate(estimate_of(decoder))
        if not self._is_likelihood and hasattr(decoder, "feature_names_in_"):
            X = pd.DataFrame(X, columns=self.neuron_labels_)  # scikit-learn warns without them
        timing = {"duration": duration} if self._is_likelihood and duration is not None else {}
        return np.asarray(decoder.predict(X, **timing))
