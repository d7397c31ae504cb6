"""Two powers that keep a sequence's posterior honest.

Real neurons' errors last for many bins, so a chain that takes each bin as fresh evidence is too sure of
itself. One power weighs each bin's likelihood against the dynamics, and one widens the result.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Floats
from ...core.results import allocate
from ...core.softmax import normalize


class Powers(NamedTuple):
    """The exponents on each bin's likelihood, and on the resulting posterior."""

    evidence: float = 1.0
    posterior: float = 1.0


def temper(tile: Floats, power: float) -> None:
    """Raise rows of probabilities to a power and normalize them, in place."""
    if power != 1:
        take_logs(tile)
        scaled_softmax(tile, power, tile)


def likelihoods(
    single: Any,
    x: Floats,
    seconds: Floats,
    power: float,
    log_prior: Floats | None = None,
    out: Floats | None = None,
) -> Floats:
    """A `ContinuousDecoder`'s likelihoods to a ``power``, times a prior if one is given, normalized."""
    scorer = single.model_.scorer
    log_prior = scorer.log_support if log_prior is None else log_prior
    out = allocate(len(x), len(log_prior)) if out is None else out
    scorer.fill(x, seconds.copy(), single._in_hz(), out)
    normalize(out if power == 1 else np.multiply(out, power, out=out), log_prior)
    return out


def take_logs(tile: Floats) -> None:
    with np.errstate(divide="ignore"):
        np.log(tile, out=tile)


def scaled_softmax(logs: Floats, power: float, out: Floats) -> None:
    """Write the normalized rows of ``exp(power × logs)`` to ``out``."""
    normalize(np.multiply(logs, power, out=out), np.zeros(logs.shape[1]))
