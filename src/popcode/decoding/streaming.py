"""Live decoding: bins come one at a time, and each gets its estimate at once."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..core.activity import read_activity
from ..core.checks import Floats


def check_fitted(decoder: Any) -> None:
    """``check_is_fitted``, which by itself takes longer than decoding a bin."""
    if not getattr(decoder, "__sklearn_is_fitted__", bool)():
        check_is_fitted(decoder)


class Stream(ABC):
    """A fitted decoder's running state. Get one from the decoder's ``stream()``.

    However the bins are split among calls of `step`, the estimates are those that ``predict``
    gives for all of them as one run.

    A subclass gives ``reset`` and ``_advance``.
    """

    def __init__(self, decoder: Any) -> None:
        check_fitted(decoder)
        self.decoder = decoder
        self.n_features_in_ = decoder.n_features_in_
        self.neuron_labels_ = getattr(decoder, "neuron_labels_", getattr(decoder, "feature_names_in_", None))

    def step(self, x: Any) -> Any:
        """Decode the next bin, or the next few.

        Parameters
        ----------
        x : (neurons,) or (bins, neurons) array_like
            Activity in the units of the fit; NaN where a neuron was not recorded. The labels of a Series
            or a DataFrame are matched to the fit's.

        Returns
        -------
        One estimate, a scalar or (dims,), for one bin. Otherwise a row for each bin.
        """
        if type(x) is np.ndarray and x.shape == (self.n_features_in_,) and x.dtype.kind in "biuf":
            row = x.astype(np.float64)
            if x.dtype.kind != "f" or not np.isinf(row).any():
                return self._advance(row[None])[0]
        if np.ndim(x) < 2:
            row = x.to_frame().T if isinstance(x, pd.Series) else np.reshape(x, (1, -1))
            return self._advance(read_activity(self, row).rows())[0]
        if np.shape(x)[0] == 0:
            return self._advance(np.empty((0, self.n_features_in_)))
        return self._advance(read_activity(self, x).rows())

    @abstractmethod
    def reset(self) -> None:
        """Forget every bin so far: the next one starts a new run."""

    @abstractmethod
    def _advance(self, X: Floats) -> np.ndarray:
        """An estimate for each of the next bins: checked, C-ordered, in the fit's order, maybe none."""

    def __repr__(self) -> str:
        return f"<Stream of {type(self.decoder).__name__}>"


class StatelessStream(Stream):
    """A stream over any fitted estimator's ``predict``, which sees each bin alone.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> live = StatelessStream(LinearRegression().fit([[0, 1], [1, 0], [1, 1]], [2.0, 4.0, 6.0]))
    >>> round(float(live.step([1, 1])), 6)
    6.0
    """

    def reset(self) -> None:
        """There is nothing to forget."""

    def _advance(self, X: Any) -> np.ndarray:
        if not X.shape[0]:
            return self._advance(np.zeros((1, X.shape[1])))[:0]
        if self.neuron_labels_ is not None and not hasattr(self.decoder, "neuron_labels_"):
            X = pd.DataFrame(X, columns=self.neuron_labels_)  # scikit-learn warns without them
        return np.asarray(self.decoder.predict(X))
