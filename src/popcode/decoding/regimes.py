"""What a `SequenceDecoder` gives under `Switching` dynamics, from blocks of p(regime, point)."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..core.checks import Floats
from ..core.parallel import allocate
from ..core.regimes import RegimePosterior, given_regime
from ..dynamics.hmm import HiddenMarkovModel
from .runs import Runs
from .streaming import estimate_of

if TYPE_CHECKING:
    from .sequence import SequenceDecoder


def regime_posterior(decoder: "SequenceDecoder", runs: Runs, probability: Floats) -> RegimePosterior:
    """The posterior, in the (bins, points) of ``probability``. Each regime's own waits until it is wanted."""
    regimes = np.empty((len(probability), decoder.dynamics_.n_regimes))

    def emit(rows: slice, joint: Floats) -> None:
        np.einsum("tmx->tx", joint, out=probability[rows])
        np.einsum("tmx->tm", joint, out=regimes[rows])

    decoder._decode(runs, emit, probability, by_regime=True)
    model, within = decoder.model_, partial(_decode_given, decoder, runs, regimes)
    return RegimePosterior(model.as_posterior(probability), _named(model, regimes.copy()), within)


def predict_regimes(
    decoder: "SequenceDecoder", runs: Runs, with_estimates: bool
) -> tuple[pd.DataFrame, dict]:
    """Each regime's probability and, if they are wanted, the estimates under each."""
    n_rows, names = len(runs.borders) - 1, list(decoder.dynamics_.regimes)
    regimes, estimate = np.empty((n_rows, len(names))), getattr(decoder.space_, estimate_of(decoder.decoder_))
    estimates = {name: decoder._outputs(n_rows, False)[0] for name in names if with_estimates}

    def emit(rows: slice, joint: Floats) -> None:
        np.einsum("tmx->tm", joint, out=regimes[rows])
        for number, own in enumerate(estimates.values()):
            own[rows] = estimate(given_regime(joint, number))

    decoder._decode(runs, emit, by_regime=True)
    return _named(decoder.model_, regimes), estimates


def last_posterior(model: HiddenMarkovModel, last: Floats) -> RegimePosterior:
    """A stream's posterior, from its last (1, regimes, points) or from the (1, points) prior."""
    n_regimes = model.dynamics.n_regimes
    joint = last if last.ndim == 3 else last[:, None].repeat(n_regimes, axis=1) / n_regimes
    summed, regimes = model.as_posterior(joint.sum(axis=1)), _named(model, joint.sum(axis=2))
    return RegimePosterior(summed, regimes, partial(given_regime, joint))


def _decode_given(decoder: "SequenceDecoder", runs: Runs, regimes: Floats, number: int) -> Floats:
    probability, again = allocate(len(regimes), decoder.space_.size), np.empty(regimes.shape)

    def emit(rows: slice, joint: Floats) -> None:
        probability[rows], again[rows] = given_regime(joint, number), np.einsum("tmx->tm", joint)

    decoder._decode(runs, emit, probability, by_regime=True)
    if not np.allclose(again, regimes, rtol=1e-9, atol=1e-12):
        raise ValueError(
            "X has changed since this posterior was made, and a regime's own needs it. Decode again."
        )
    return probability


def _named(model: HiddenMarkovModel, regimes: Any) -> pd.DataFrame:
    return pd.DataFrame(regimes, columns=list(model.dynamics.regimes), copy=False)
