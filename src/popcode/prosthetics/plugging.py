"""How the simulator trains and runs a decoder that it knows nothing about."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..core.checks import Floats
from ..decoding.streaming import Stream


def train(decoder: Any, counts: np.ndarray, y: np.ndarray, bin_width: float) -> Any:
    """A fitted copy, which is told the bins' duration if it takes one."""
    if not hasattr(decoder, "fit") or isinstance(decoder, type):
        raise ValueError(f"decoder must have a fit method, as KalmanDecoder() does, but got {decoder!r}.")
    decoder = clone(decoder, safe=False)
    if isinstance(decoder, BaseEstimator):
        names = [name for name in decoder.get_params() if name.split("__")[-1] == "duration"]
        decoder.set_params(**dict.fromkeys(names, bin_width))
        if y.ndim == 2 and _has_one_output(decoder):
            decoder = MultiOutputRegressor(decoder)
    decoder.fit(counts, y)
    return decoder


def _has_one_output(decoder: BaseEstimator) -> bool:
    """Only scikit-learn's own estimators can be trusted to have set this tag."""
    last = decoder[-1] if isinstance(decoder, Pipeline) else decoder
    return type(last).__module__.startswith("sklearn.") and not get_tags(last).target_tags.multi_output


def connect(decoder: Any) -> Callable[[np.ndarray], Floats]:
    """A function from the next (bins, neurons) counts to (bins, 2) velocities, starting from rest."""
    decode = _live(decoder)

    def checked(counts: np.ndarray) -> Floats:
        velocities = np.asarray(decode(counts), dtype=np.float64)
        if velocities.shape != (len(counts), 2):
            raise ValueError(f"The decoder must give a 2-D velocity a bin, but gave {velocities.shape[1:]}.")
        if not np.isfinite(velocities).all():
            raise ValueError("The decoder must give finite velocities, but gave NaN or infinity.")
        return velocities

    return checked


def _live(decoder: Any) -> Callable[[np.ndarray], Any]:
    if isinstance(decoder, Pipeline):
        last, before = _live(decoder[-1]), decoder[:-1]
        return (lambda counts: last(before.transform(counts))) if len(before) else last
    if not hasattr(decoder, "stream"):
        return decoder.predict
    live = decoder.stream()
    return live.step if isinstance(live, Stream) else lambda counts: [np.array(live.step(x)) for x in counts]
