"""How well the data pin down each fitted parameter."""

import numpy as np
from scipy.special import ndtri

from ..core.checks import Floats
from .objective import NUDGE, Objective
from .optimizer import maximize
from .parameters import POSITION, PROBABILITY


def _covariances(objective: Objective, point: Floats) -> tuple[Floats, Floats]:
    """The inverse information, and that corrected for reports that share a trial's noise (the sandwich)."""
    by_answer, floor = objective.scores(point)[1], 1e-4 * np.eye(len(point))
    by_trial = objective.likelihood.answers.per_trial(by_answer)
    inverse: np.ndarray = np.linalg.pinv(
        (by_answer * objective.counts) @ by_answer.T + floor, rcond=0, hermitian=True
    )
    return inverse, inverse @ ((by_trial * objective.weights) @ by_trial.T + floor) @ inverse


def unconstrained(objective: Objective, values: Floats) -> np.ndarray:
    """Which free parameters have a standard error that is large beside their value and the data's scale."""
    space = objective.space
    point = space.inside(values[objective.free])
    here = space.values(point)
    slope = (space.values(point + NUDGE) - here) / NUDGE
    error = slope * np.sqrt(np.abs(np.diag(_covariances(objective, point)[1])))
    # An sd near zero has a well-behaved error only as a variance.
    loose_sd = np.sqrt(here**2 + 4 * np.abs(here) * error) > 1.7 * here + 0.3 * space.unit
    loose_position = error > space.unit + np.abs(here - space.origin) / 2
    return space.kinds.choose([loose_position, loose_sd, error > 0.25])


def profile_intervals(objective: Objective, values: Floats, level: float) -> Floats:
    """Each free parameter's range over which the best fit of the others stays near the maximum, (free, 2)."""
    space = objective.space
    point = space.inside(values[objective.free])
    top, (plain, corrected) = objective(point)[0], _covariances(objective, point)
    ends = np.empty((2, len(point)))
    for k in range(len(point)):
        # The likelihood-ratio interval is widened, up to a limit, as the sandwich widens the standard error.
        target = ndtri((1 + level) / 2) * np.sqrt(np.clip(corrected[k, k] / plain[k, k], 1, 3))
        guess = min(target * np.sqrt(abs(plain[k, k])), 1.0)
        for side, bound in enumerate((space.low[k], space.high[k])):
            ends[side, k] = _profile_end(objective, point, top, k, bound, target, guess)
    low = np.where(ends[0] > space.low, space.values(ends[0]), np.where(space.kinds == POSITION, -np.inf, 0))
    high = np.where(
        ends[1] < space.high, space.values(ends[1]), np.where(space.kinds == PROBABILITY, 1, np.inf)
    )
    return np.column_stack([low, high])


def _profile_end(
    objective: Objective, point: Floats, top: float, k: int, bound: float, target: float, distance: float
) -> float:
    """The coordinate toward ``bound`` at which the root of twice the drop in log-likelihood is ``target``.

    That root is nearly linear in the distance, so it is found by extrapolation, and then by false position.
    """
    origin, side, room = point[k], np.sign(bound - point[k]), abs(bound - point[k])
    (near, near_root), far = (0.0, 0.0), None
    for _ in range(12):
        at_bound = distance >= room
        distance = min(distance, room)
        start, low, high = point.copy(), objective.space.low.copy(), objective.space.high.copy()
        start[k] = low[k] = high[k] = bound if at_bound else origin + side * distance
        (found,) = maximize(objective, [start], low, high)
        root = np.sqrt(2 * max(top - found.value, 0))
        if root > target:
            far = distance, root
        elif at_bound:
            return bound
        else:
            point, near, near_root = found.point, distance, root
        if far:
            distance = near + (far[0] - near) * (target - near_root) / (far[1] - near_root)
        else:
            distance *= target / max(root, target / 3)
        if abs(root - target) < 0.05 * target:
            break
    return origin + side * distance if distance < room else bound
