"""How the simulator trains and runs a decoder that it knows nothing about."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..core.activity import dense, take_rows
from ..core.checks import Floats
from ..decoding.streaming import Stream
from .tasks import CursorTask

_NEEDS_STREAM = "Give the decoder a stream() that returns a fresh object, whose step(x) decodes one bin."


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


def connect(decoder: Any, task: CursorTask) -> Callable[[np.ndarray], Floats]:
    """A function from the next (bins, neurons) counts to the task's outputs, starting from rest."""
    decode = _live(decoder)

    def checked(counts: np.ndarray) -> Floats:
        outputs = np.asarray(decode(counts), dtype=np.float64, order="C")
        if outputs.shape != (len(counts), task.n_outputs):
            raise ValueError(f"The decoder must give {task.wanted} a bin, but gave {outputs.shape[1:]}.")
        if not np.isfinite(outputs).all():
            raise ValueError("The decoder must give finite velocities, but gave NaN or infinity.")
        return outputs

    return checked


def refuse_hidden_memory(decoder: Any, counts: np.ndarray) -> None:
    """``predict`` gets a few bins at a time and can't be reset, so it must treat each bin alone."""
    if isinstance(decoder, Pipeline):
        if len(before := decoder[:-1]):
            check_no_memory(before, "transform", counts, _NEEDS_STREAM)
            counts = before.transform(counts)
        refuse_hidden_memory(decoder[-1], counts)
    elif not hasattr(decoder, "stream"):
        check_no_memory(decoder, "predict", counts, _NEEDS_STREAM)


def check_no_memory(model: Any, method: str, X: Any, advice: str) -> None:
    """Refuse a ``method`` whose result for a row depends on other rows, of its own call or an earlier one."""
    rng, n = np.random.default_rng(0), X.shape[0] // 2
    is_shared = np.r_[True, rng.random(n - 1) < 0.5]

    def results(others: np.ndarray) -> Floats:
        """For the shared rows, among these others and after a call on them."""
        call = getattr(copied(model), method)
        call(take_rows(X, others))
        values = np.array(dense(call(take_rows(X, np.where(is_shared, np.arange(n), others)))), np.float64)
        return (
            values[is_shared] if values.shape[:1] == (n,) else np.zeros(1)
        )  # the caller names a wrong shape

    first, again, changed = results(np.arange(n)), results(np.arange(n)), results(n + np.arange(n))
    noise = np.abs(again - first).mean()  # a decoder may be random
    if np.abs(changed - first).mean() > 1.5 * noise + 1e-5 * np.abs(first).mean():
        raise ValueError(
            f"{type(model).__name__}.{method} has memory: a bin's result depends on other bins. {advice}"
        )


def copied(decoder: Any) -> Any:
    """A copy to try things on, or the decoder itself if it can't be copied."""
    try:
        return deepcopy(decoder)
    except (TypeError, RuntimeError):  # it holds a lock, a device or a graph of tensors
        return decoder


def _live(decoder: Any) -> Callable[[np.ndarray], Any]:
    if isinstance(decoder, Pipeline):
        last, before = _live(decoder[-1]), decoder[:-1]
        return (lambda counts: last(before.transform(counts))) if len(before) else last
    if not hasattr(decoder, "stream"):
        return decoder.predict
    live = decoder.stream()
    return live.step if isinstance(live, Stream) else lambda counts: [np.array(live.step(x)) for x in counts]
