"""Whether a decoder is as sure as it should be: what it states, beside what is observed."""

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices
from .held_out import LEVELS
from .intervals import share_interval
from .problem import Outcomes
from .targets import Targets

_COLUMNS = ["stated", "observed", "low", "high", "n_samples"]
_CONFIDENCE_BINS = 10


def reliability(truth: Targets, outcomes: Outcomes, units: Indices) -> pd.DataFrame:
    """How often the most probable class is right, in bins of its probability."""
    confidence = outcomes["probability"].max(axis=1)
    is_right = outcomes["probability"].argmax(axis=1) == truth.values
    bins = (confidence * _CONFIDENCE_BINS).astype(int).clip(max=_CONFIDENCE_BINS - 1)
    members = [bins == number for number in np.unique(bins)]
    rows = [_row(confidence[member].mean(), is_right[member], units[member]) for member in members]
    return pd.DataFrame(rows, columns=_COLUMNS)


def coverage(outcomes: Outcomes, units: Indices) -> pd.DataFrame:
    """How often the region of each stated level holds the truth."""
    rows = [_row(level, inside, units) for level, inside in zip(LEVELS, outcomes["inclusion"].T, strict=True)]
    return pd.DataFrame(rows, columns=_COLUMNS)


def calibration_error(table: pd.DataFrame) -> float:
    """The mean gap between what is stated and what is observed."""
    return float(np.average(abs(table["stated"] - table["observed"]), weights=table["n_samples"]))


def _row(stated: float, hits: Floats | np.ndarray, units: Indices) -> tuple:
    return stated, hits.mean(), *share_interval(hits.astype(np.float64), units), len(hits)
