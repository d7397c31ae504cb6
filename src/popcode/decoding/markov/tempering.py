"""Two powers that keep a sequence's posterior honest.

Real neurons' errors last for many bins, so a chain that takes each bin as fresh evidence is too sure of
itself. One power weighs each bin's likelihood against the dynamics, and one widens the result.
"""

from typing import NamedTuple

import numpy as np

from ...core.checks import Floats
from ...core.naive_bayes import posterior


class Powers(NamedTuple):
    """The exponents on each bin's likelihood, and on the resulting posterior."""

    evidence: float = 1.0
    posterior: float = 1.0


def temper(tile: Floats, power: float) -> None:
    """Raise rows of probabilities to a power and normalize them, in place."""
    if power != 1:
        take_logs(tile)
        scaled_softmax(tile, power, tile)


def take_logs(tile: Floats) -> None:
    with np.errstate(divide="ignore"):
        np.log(tile, out=tile)


def scaled_softmax(logs: Floats, power: float, out: Floats) -> None:
    """Write the normalized rows of ``exp(power × logs)`` to ``out``."""
    posterior(logs if power == 1 else np.multiply(logs, power, out=out), np.zeros(logs.shape[1]), out)
