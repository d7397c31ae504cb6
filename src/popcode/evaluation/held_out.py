"""What a fitted estimator says about rows that it has not seen."""

from collections.abc import Callable, Sequence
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
from .closed_form import NaiveBayes
from .excerpt import choose_rows, piece_of
from .nulls import Permutations
from .problem import Outcomes, Problem
from .targets import Targets

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_LEAST_MASS = 1e-12  # of a grid cell, so that one value beyond the grid can't make the log loss infinite
_CHUNK_ROWS = 4096


def held_out(
    problem: Problem,
    uncertainty: bool,
    n_jobs: int | None = 1,
    progress: bool = False,
    with_excerpt: bool = False,
) -> Outcomes:
    """Decode each split's test rows. Without ``uncertainty``, only ``predict`` is called."""
    if forms := NaiveBayes.of_each([problem]):
        return _by_formula(problem, forms[0], forms, uncertainty)[0]
    kept = dict([choose_rows(problem)]) if with_excerpt else None
    work, splits = partial(_fit_and_decode, problem, uncertainty, kept), range(len(problem.splits))
    if n_jobs == 1 and not progress:
        return join([work(split) for split in splits])
    return join(parallel_map(work, splits, n_jobs=n_jobs, progress=progress, description="Cross-validating"))


def held_out_across(problem: Problem, bins: list[np.ndarray], uncertainty: bool) -> list[Outcomes]:
    """Train on the problem's own activity, and decode each split's test rows in each of the time ``bins``."""
    if forms := NaiveBayes.of_each([problem, *map(problem.with_activity, bins)]):
        return _by_formula(problem, forms[0], forms[1:], uncertainty)
    by_split = []
    for split in range(len(problem.splits)):
        rows = problem.splits.test_rows(split)
        stacked = np.concatenate([each[rows] for each in bins])  # so that one call decodes them all
        outcomes = decode_rows(problem, problem.fit(split), np.tile(rows, len(bins)), stacked, uncertainty)
        by_bin = {name: np.split(values, len(bins)) for name, values in outcomes.items()}
        by_split.append([{name: parts[k] for name, parts in by_bin.items()} for k in range(len(bins))])
    return [join(parts) for parts in zip(*by_split, strict=True)]


def decode_rows(
    problem: Problem, model: Any, rows: Indices, X: Any, uncertainty: bool, kept: Indices | None = None
) -> Outcomes:
    """The outcomes of a fitted model on ``X``, the activity of some of a problem's rows.

    The posterior of any ``kept`` rows is among them, for an `Excerpt`.
    """
    metadata, targets = problem.metadata(rows), problem.targets[rows]
    transformers, decoder = routing.unwrap(model)
    for transformer in transformers:
        X = transformer.transform(X)
    if targets.classes is not None:
        outcomes = _classify(decoder, X, metadata, targets, uncertainty)
    elif uncertainty and hasattr(decoder, "posterior"):
        prior, estimate = getattr(routing.innermost(decoder), "prior_", None), routing.estimate_of(decoder)

        def summarize(chunk: Any, posterior: Any) -> Outcomes:
            excerpt = {} if kept is None else {"excerpt": piece_of(posterior, rows[chunk], kept)}
            return _summarize(posterior, targets[chunk], prior, estimate) | excerpt

        n_chunks = 1 if problem.design.is_sequential else -(-len(rows) // _CHUNK_ROWS)
        outcomes = _from_posteriors(
            summarize, decoder, X, metadata, np.array_split(np.arange(len(rows)), n_chunks)
        )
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


def _by_formula(
    problem: Problem, trained: NaiveBayes, tested: list[NaiveBayes], uncertainty: bool
) -> list[Outcomes]:
    real = Permutations.as_they_are(problem.targets, problem.splits)
    weights, (splits, rows) = trained.learn(real), real.tests()
    outcomes = (each.decode(weights, splits, rows, uncertainty) | {"row": rows} for each in tested)
    return [{name: values[0] for name, values in each.items()} for each in outcomes]


def _fit_and_decode(
    problem: Problem, uncertainty: bool, kept: dict[int, Indices] | None, split: int
) -> Outcomes:
    rows = problem.splits.test_rows(split)
    own = None if kept is None else kept.get(split, rows[:0])
    return decode_rows(problem, problem.fit(split), rows, take_rows(problem.X, rows), uncertainty, own)


def _classify(decoder: Any, X: Any, metadata: dict, targets: Targets, uncertainty: bool) -> Outcomes:
    outcomes: Outcomes = {"prediction": targets.encode(routing.call(decoder, "predict", X, metadata))}
    if uncertainty and hasattr(decoder, "predict_proba"):
        assert targets.classes is not None
        # A fold may lack a class, and known tuning may have one more, which goes to a spare column.
        probability = np.zeros((len(targets), len(targets.classes) + 1))
        probability[:, targets.encode(decoder.classes_)] = routing.call(decoder, "predict_proba", X, metadata)
        outcomes["probability"] = probability[:, :-1]
    return outcomes


def _from_posteriors(
    summarize: Callable[[Any, Any], Outcomes], decoder: Any, X: Any, metadata: dict, chunks: list[Indices]
) -> Outcomes:
    """``summarize(rows, their posterior)``, a chunk at a time. A `SequenceDecoder` has chunks of its own."""
    if isinstance(decoder, SequenceDecoder):
        return join(decoder._map_posterior(summarize, X, **metadata))
    parts = []
    for chunk in chunks:
        own = {name: values[chunk] for name, values in metadata.items()}
        parts.append(summarize(chunk, routing.call(decoder, "posterior", take_rows(X, chunk), own)))
    return join(parts)


def _summarize(
    posterior: Any, targets: Targets, prior: Floats | None = None, estimate: str = "mean"
) -> Outcomes:
    y = targets.given
    outcomes = {
        "prediction": _columns(getattr(posterior, estimate)),
        "mode": _columns(posterior.mode),
        "sd": _columns(posterior.sd),
        "log_density": posterior.log_density(y),
    }
    if estimate != "mean":
        outcomes["mean"] = _columns(posterior.mean)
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
