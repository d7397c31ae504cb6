"""A model's parameters from trials whose true stimuli are known."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from ..core.checks import Floats, as_floats
from ..core.grids import wrap

Values = dict[str, Any]  # a number for each parameter, or an array with one for each dimension


class Design(NamedTuple):
    """The true stimuli, (trials, cues, dims), and each dimension's period if it is an angle."""

    y: Floats
    periods: list[float | None]


def check_sources(y: ArrayLike, shape: tuple[int, ...], n_cues: int, ndim: int) -> Floats:
    """``y`` as the (trials, cues, dims) stimuli behind cues of this shape."""
    stimuli, each_trial = as_floats("y", y), (n_cues,) if ndim == 1 else (n_cues, ndim)
    if stimuli.shape != (*shape, *each_trial) or len(shape) != 1:
        raise ValueError(
            f"y must hold each cue's stimulus on each trial, with shape (trials, "
            f"{', '.join(map(str, each_trial))}), but has {stimuli.shape} for cues of shape {shape}."
        )
    if np.isinf(stimuli).any():
        raise ValueError("y must be finite, or NaN for an absent stimulus, but holds an infinity.")
    return stimuli.reshape(len(stimuli), n_cues, ndim)


def learn(given: Values, estimates: Callable[[Values], Floats], design: Design) -> Values:
    """A value for each parameter that is None. ``estimates(values)`` gives the model's own, like ``y``."""
    free, ndim = [name for name, value in given.items() if value is None], len(design.periods)
    if "mu_p" in free and _is_flat(given):  # a flat prior has no center to learn
        center = {"mu_p": _per_dimension([0.0] * ndim)}
        return center | learn(given | center, estimates, design)
    if not free:
        return {}
    moments = _moments(design, given["mu_p"])
    values = {name: moments[name] for name in free}
    settled = [name for name in free if name.startswith("sigma") and np.isin(values[name], (0, np.inf)).all()]
    settled += ["mu_p"] if _is_flat(values) else []
    adjustable = [name for name in free if name not in settled]

    def allowed(values: Values) -> Values:
        return values if design.y.shape[1:] == (2, 1) else _along_ridge(given, values)

    if adjustable:
        values = _least_squared_error(values, adjustable, lambda each: estimates(allowed(each)), design)
    return allowed(values)


def _along_ridge(given: Values, values: Values) -> Values:
    """A learned ridge is at least as long as it is wide, which the sum over many sources needs."""
    both = given | values
    if "sigma_d" in values:
        return values | {"sigma_d": _per_dimension(np.maximum(both["sigma_d"], both["sigma_o"]))}
    if "sigma_o" in values:
        return values | {"sigma_o": _per_dimension(np.minimum(both["sigma_d"], both["sigma_o"]))}
    return values


def _per_dimension(values: ArrayLike) -> Any:
    return np.asarray(values).item() if np.size(values) == 1 else np.array(values)


def _is_flat(values: Values) -> bool:
    return any(np.all(values.get(name) == np.inf) for name in ("sigma_p", "sigma_d"))


def _difference(a: Floats, b: Floats | float, period: float | None) -> Floats:
    return wrap(a - b, period) if period else a - b


def _moments(design: Design, mu_p: Any) -> Values:
    """Each parameter as the moment of the stimuli that defines it, such as their sd for ``sigma_p``."""
    y, periods = design
    pairs = np.concatenate([y[:, pair] for pair in combinations(range(y.shape[1]), 2)])
    pairs = pairs[~np.isnan(pairs).any(axis=(1, 2))]
    centers = np.broadcast_to(np.array(mu_p), len(periods))
    along_axes = [
        _moments_along(y[..., k], pairs[..., k], period, centers[k]) for k, period in enumerate(periods)
    ]
    moments = {name: _per_dimension([each[name] for each, _ in along_axes]) for name in along_axes[0][0]}
    return moments | {"p_common": _share_of_one_source(np.stack([each for _, each in along_axes], axis=-1))}


def _moments_along(
    y: Floats, pairs: Floats, period: float | None, mu_p: float | None
) -> tuple[Values, Floats]:
    """The prior's moments along one axis, and the pairs of stimuli in a form that can be compared."""
    sources = y[~np.isnan(y)]
    if len(pairs) < 2 or np.ptp(sources) == 0:
        raise ValueError(
            "Learning a fusion model needs stimuli that vary, and at least 2 trials with both; y has "
            f"{len(np.unique(sources))} different values and {len(pairs)} such trials."
        )
    uniform = False
    if period:
        resultant = np.exp(2j * np.pi * sources / period).mean()
        center = np.angle(resultant) * period / (2 * np.pi) % period
        uniform = mu_p is None and len(y) * abs(resultant) ** 2 < 5  # Rayleigh's test, at about 1%
    else:
        center = sources.mean()
    center = 0.0 if uniform else center if mu_p is None else mu_p
    spread = _rms(_difference(sources, center, period))
    offsets = _difference(pairs, center, period)
    along = np.mean(offsets**2) + (y.shape[1] - 1) * np.mean(offsets.prod(axis=1))
    moments = {
        "mu_p": float(center),
        "sigma_p": np.inf if uniform else spread,
        "sigma_d": np.inf if uniform else max(along, (1e-6 * spread) ** 2) ** 0.5,
        "sigma_o": _rms(_difference(pairs[:, 0], pairs[:, 1], period)) / 2**0.5,
    }
    return moments, np.round(offsets / spread, 6) + 0.0  # adding 0 turns -0 into 0


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _share_of_one_source(pairs: Floats) -> float:
    """The share of equal pairs, less those that two sources would give by chance among few positions."""
    positions, codes = np.unique(pairs.reshape(-1, pairs.shape[2]), axis=0, return_inverse=True)
    audio, visual = codes.reshape(-1, 2).T
    equal, n = np.sum(audio == visual), len(pairs)
    matches = np.bincount(audio, minlength=len(positions)) @ np.bincount(visual, minlength=len(positions))
    chance = (matches - equal) / (n * (n - 1))
    return 1.0 if equal == n else float(max((equal / n - chance) / (1 - chance), 0.0))


def _least_squared_error(
    start: Values, names: list[str], estimates: Callable[[Values], Floats], design: Design
) -> Values:
    """``start`` with ``names`` adjusted to the least squared error, if that is clearly less than its own."""
    y, periods = design
    unit = np.nanstd(y, axis=(0, 1))

    def moved(name: str, step: float) -> Any:
        if name == "p_common":
            return (1 + np.tanh(step)) / 2
        return start[name] + step * unit if name == "mu_p" else start[name] * np.exp(step)

    def values(steps: Floats) -> Values:
        return start | {
            name: _per_dimension(moved(name, step)) for name, step in zip(names, steps, strict=True)
        }

    def errors(values: Values) -> Floats:
        differences = list(map(_difference, estimates(values).T, y.T, periods))
        return np.nan_to_num(np.transpose(differences) / unit).reshape(len(y), -1)

    # A rough minimum will do, since the error is flat around it.
    best = least_squares(
        lambda steps: errors(values(steps)).ravel(),
        np.zeros(len(names)),
        bounds=(-5, 5),
        ftol=1e-4,
        max_nfev=20,
    )
    before = (errors(start) ** 2).sum(axis=1)
    gain = before - (best.fun.reshape(len(y), -1) ** 2).sum(axis=1)
    # The moments are the better estimates where the model is right, so a gain must be worth having (0.5%)
    # and beyond chance (2.5 standard errors).
    is_clear = gain.mean() > max(0.005 * before.mean(), 2.5 * gain.std() / np.sqrt(len(gain)))
    return values(best.x) if is_clear else start
