"""Simulated tetrodes, which hear several neurons each and can't tell them apart."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import check_count, check_number, check_range
from ..recordings.marked import MarkedSpikes


def simulate_marks(
    counts: ArrayLike,
    duration: float,
    *,
    n_electrodes: int = 4,
    n_features: int = 4,
    noise: float = 15.0,
    random_state: Any = 0,
) -> MarkedSpikes:
    """Unsorted spikes, from the (bins, neurons) counts of consecutive bins that start at time 0.

    Neurons are dealt to the electrodes in turn. Each has a peak amplitude of 60 to 200 µV on every channel,
    and a spike's marks are those plus Gaussian noise whose sd is ``noise``. It falls anywhere in its bin of
    ``duration`` seconds.

    Examples
    --------
    >>> simulate_marks([[2, 0, 1], [0, 3, 1]], 0.1, n_electrodes=2).count([0.0, 0.1], [0.1, 0.2])
    array([[3, 0],
           [1, 3]], dtype=int32)
    """
    counts, rng = check_range("counts", counts, 0), np.random.default_rng(random_state)
    if counts.ndim != 2 or (counts % 1).any():
        raise ValueError(
            "counts must be whole numbers, with a row for each bin and a column for each neuron."
        )
    amplitudes = rng.uniform(60, 200, (counts.shape[1], check_count("n_features", n_features)))
    bins, neurons = np.repeat(np.nonzero(counts), counts[counts > 0].astype(np.intp), axis=1)
    times = (bins + rng.uniform(0.001, 0.999, len(bins))) * check_number("duration", duration, 0, above=True)
    marks = rng.normal(amplitudes[neurons], check_number("noise", noise, 0))
    return MarkedSpikes(times, neurons % check_count("n_electrodes", n_electrodes), marks)
