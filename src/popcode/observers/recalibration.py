"""The ventriloquism aftereffect: each trial with both cues shifts later sounds toward where the light was.

    shift[t + 1] = (1 - decay) × (shift[t] + rate × w × (x_v - x_a))

``x_a`` includes the shift, which starts at 0. ``w`` is 1 (Wozny & Shams 2011), or p(C=1 | x) (Hong, Badde &
Landy 2021). A simulation takes each step from its own measurements, and a score takes the step's expectation.
"""

import numpy as np
from scipy.linalg import solve_banded

from ..core.checks import Floats, Indices
from ..core.grids import wrap
from .parameters import Table
from .perception import Perceiver
from .senses import measure
from .spec import ObserverSpec

_Z = np.linspace(-3.6, 3.6, 13)  # of the disparity's noise, on which w depends almost alone
_N_ROUNDS = 6  # each cuts the error about fivefold. A fixed number keeps the likelihood smooth


def expected_shifts(spec: ObserverSpec, table: Table, at: np.ndarray, groups: list[Indices]) -> Floats:
    """The shift on each trial, if every step is its expectation. ``at`` has a situation for each trial."""
    z = _Z if spec.recalibration == "causal" else np.zeros(1)
    weights, apart = np.exp(-(z**2) / 2), np.array([at["sd_a"] ** 2, -(at["sd_v"] ** 2)])
    noise = apart[..., None] / (np.hypot(at["sd_a"], at["sd_v"])[:, None] + 1e-300) * z
    x = np.array([at["mean_a"], at["mean_v"]])[..., None] + noise
    return _shifts(spec, table, at, groups, x, weights / weights.sum(), _N_ROUNDS)


def drawn_shifts(
    spec: ObserverSpec, table: Table, at: np.ndarray, groups: list[Indices], z: Floats
) -> Floats:
    """The shift on each trial, given the (2, trials) standard normal noise of its measurements."""
    return _shifts(spec, table, at, groups, measure(at, z, spec.period)[..., None], np.ones(1), len(at))


def _shifts(
    spec: ObserverSpec,
    table: Table,
    at: np.ndarray,
    groups: list[Indices],
    x: Floats,
    weights: Floats,
    n_rounds: int,
) -> Floats:
    """From unshifted measurements, (2, trials, nodes), with a weight for each node.

    With each w known, the recursion is linear, and one solve gives all of the trials' shifts. So w and the
    shifts are found in turns, until they agree.
    """
    both, is_causal = (at["sd_a"] > 0) & (at["sd_v"] > 0), spec.recalibration == "causal"
    paired = [trials for group in groups if is_causal and (trials := group[both[group]]).size]
    perceivers = [(Perceiver(spec, table, at, own), own, at[own].repeat(len(weights))) for own in paired]
    rate, kept = table["recalibration_rate"] * both, 1 - table["recalibration_decay"]
    shifts, w = np.zeros(len(at)), np.ones(x.shape[1:])
    for _ in range(n_rounds if is_causal or spec.period else 1):
        shifted = np.array([x[0] + shifts[:, None], x[1]])
        for perceiver, trials, nodes in perceivers:
            w[trials] = perceiver.p_common(nodes, shifted[:, trials].reshape(2, -1)).reshape(len(trials), -1)
        disparity = wrap(shifted[1] - shifted[0], spec.period) if spec.period else shifted[1] - shifted[0]
        carried = kept * (1 - rate * (w @ weights))
        added = kept * rate * (w * (disparity + shifts[:, None]) @ weights)
        before, shifts = shifts, solve_banded((1, 0), [np.ones(len(at)), -carried], np.append(0, added[:-1]))
        if abs(shifts - before).max() <= 1e-12 * abs(shifts).max():
            break
    return shifts
