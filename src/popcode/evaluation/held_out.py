"""What a fitted estimator says about rows that it has not seen."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core.activity import take_rows
from ..core.checks import Floats, Indices
from ..core.jobs import parallel_map
from ..core.posterior import Posterior
from ..decoding.gaussian_posterior import GaussianPosterior
from ..decoding.sequence import SequenceDecoder
from . import routing
from .from_sums import SummedFolds
from .targets import Targets
from .task import Outcomes, Task

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_LEAST_MASS = 1e-12  # of a grid cell, so that one value beyond the grid can't make the log loss infinite
_CHUNK_ROWS = 4096


def held_out(task: Task, uncertainty: bool, n_jobs: int | None = 1, progress: bool = False) -> Outcomes:
    """Decode each fold's test rows. Without ``uncertainty``, only ``predict`` is called."""
    if summed := SummedFolds.of(task):
        return summed.real_outcomes(uncertainty)
    work = partial(_fit_and_decode, task, uncertainty)
    if n_jobs == 1 and not progress:
        return join([work(fold) for fold in task.folds])
    return join(
        parallel_map(work, task.folds, n_jobs=n_jobs, progress=progress, description="Cross-validating")
    )


def decode_rows(task: Task, model: Any, rows: Indices, X: Any, uncertainty: bool) -> Outcomes:
    """The outcomes of a fitted model on ``X``, the activity of some of a task's rows."""
    metadata, targets = task.metadata(rows), task.targets[rows]
    transformers, decoder = routing.unwrap(model)
    for transformer in transformers:
        X = transformer.transform(X)
    if targets.classes is not None:
        outcomes = _classify(decoder, X, metadata, targets, uncertainty)
    elif uncertainty and hasattr(decoder, "posterior"):
        outcomes = _from_posteriors(decoder, X, metadata, targets, task.is_sequential)
    elif uncertainty and routing.accepted(decoder, "predict", ["return_std"]):
        mean, sd = routing.call(decoder, "predict", X, metadata, return_std=True)
        covariance = np.reshape(sd, (len(rows), -1, 1)) ** 2 * np.eye(len(targets.periods))
        outcomes = _summarize(GaussianPosterior(mean, covariance), targets)
    else:
        outcomes = {"prediction": _columns(routing.call(decoder, "predict", X, metadata))}
    return outcomes | {"row": rows}


def join(parts: Sequence[Outcomes]) -> Outcomes:
    """The parts in one. They are emptied on the way, so that nothing is held twice."""
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def _fit_and_decode(task: Task, uncertainty: bool, fold: int) -> Outcomes:
    rows = task.test_rows(fold)
    return decode_rows(task, task.fit(fold), rows, take_rows(task.X, rows), uncertainty)


def _classify(decoder: Any, X: Any, metadata: dict, targets: Targets, uncertainty: bool) -> Outcomes:
    outcomes: Outcomes = {"prediction": targets.encode(routing.call(decoder, "predict", X, metadata))}
    if uncertainty and hasattr(decoder, "predict_proba"):
        assert targets.classes is not None
        # A fold may lack a class, and known tuning may have one more, which goes to a spare column.
        probability = np.zeros((len(targets), len(targets.classes) + 1))
        probability[:, targets.encode(decoder.classes_)] = routing.call(decoder, "predict_proba", X, metadata)
        outcomes["probability"] = probability[:, :-1]
    return outcomes


def _from_posteriors(decoder: Any, X: Any, metadata: dict, targets: Targets, is_sequential: bool) -> Outcomes:
    """Summaries of the posteriors, a chunk at a time where the decoder allows."""
    prior = getattr(routing.innermost(decoder), "prior_", None)
    if isinstance(decoder, SequenceDecoder):
        return join(
            decoder._map_posterior(lambda rows, own: _summarize(own, targets[rows], prior), X, **metadata)
        )
    n_chunks, parts = 1 if is_sequential else -(-len(targets) // _CHUNK_ROWS), []
    for chunk in np.array_split(np.arange(len(targets)), n_chunks):
        own = {name: values[chunk] for name, values in metadata.items()}
        posterior = routing.call(decoder, "posterior", take_rows(X, chunk), own)
        parts.append(_summarize(posterior, targets[chunk], prior))
    return join(parts)


def _summarize(posterior: Any, targets: Targets, prior: Floats | None = None) -> Outcomes:
    y = targets.given
    outcomes = {
        "prediction": _columns(posterior.mean),
        "mode": _columns(posterior.mode),
        "sd": _columns(posterior.sd),
        "log_density": posterior.log_density(y),
    }
    if not isinstance(posterior, Posterior):
        return outcomes | {"inclusion": np.column_stack([posterior.contains(y, level) for level in LEVELS])}
    index = posterior.space.index(y)
    cell_sizes = posterior.space.cell_sizes[index]
    outcomes["log_density"] = np.maximum(outcomes["log_density"], np.log(_LEAST_MASS / cell_sizes))
    outcomes["inclusion"] = posterior.inclusion(y, LEVELS)
    if prior is not None:
        mass = np.ravel(prior)[index] * posterior.space.covers(y)
        outcomes["prior_log_density"] = np.log(np.maximum(mass, _LEAST_MASS) / cell_sizes)
    return outcomes


def _columns(values: Any) -> Floats:
    return np.asarray(values, dtype=np.float64).reshape(len(values), -1)
