"""A model's parameters from trials whose true stimuli are known."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from ..core.checks import Floats, as_floats
from ..core.grids import wrap

Values = dict[str, float]


def check_sources(y: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """``y`` as the (trials, 2) stimuli behind cues of this shape."""
    stimuli = as_floats("y", y)
    if stimuli.shape != (*shape, 2) or stimuli.ndim != 2:
        raise ValueError(
            f"y must hold the audio and the visual stimulus of each trial, with shape (trials, 2), but has "
            f"{stimuli.shape} for cues of shape {shape}."
        )
    if np.isinf(stimuli).any():
        raise ValueError("y must be finite, or NaN for an absent stimulus, but holds an infinity.")
    return stimuli


def learn(
    given: dict[str, float | None], estimates: Callable[[Values], Floats], y: Floats, period: float | None
) -> Values:
    """A value for each parameter that is None. ``estimates(values)`` gives the model's own, like ``y``."""
    free = [name for name, value in given.items() if value is None]
    if "mu_p" in free and _is_flat(given):  # a flat prior has no center to learn
        return {"mu_p": 0.0} | learn(given | {"mu_p": 0.0}, estimates, y, period)
    if not free:
        return {}
    moments = _moments(y, period, given["mu_p"])
    values = {name: moments[name] for name in free}
    settled = [name for name in free if name.startswith("sigma") and values[name] in (0, np.inf)]
    settled += ["mu_p"] if _is_flat(values) else []
    adjustable = [name for name in free if name not in settled]
    return _least_squared_error(values, adjustable, estimates, y, period) if adjustable else values


def _is_flat(values: dict) -> bool:
    return np.inf in (values.get("sigma_p"), values.get("sigma_d"))


def _difference(a: Floats, b: Floats | float, period: float | None) -> Floats:
    return wrap(a - b, period) if period else a - b


def _moments(y: Floats, period: float | None, mu_p: float | None) -> dict[str, float]:
    """Each parameter as the moment of the stimuli that defines it, such as their sd for ``sigma_p``."""
    sources, pairs = y[~np.isnan(y)], y[~np.isnan(y).any(axis=1)]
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
    return {
        "mu_p": float(center),
        "sigma_p": np.inf if uniform else spread,
        "sigma_d": np.inf if uniform else max(_rms(offsets.sum(axis=1)) / 2**0.5, 1e-6 * spread),
        "sigma_o": _rms(_difference(pairs[:, 0], pairs[:, 1], period)) / 2**0.5,
        "p_common": _share_of_one_source(np.round(offsets / spread, 6)),
    }


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _share_of_one_source(pairs: Floats) -> float:
    """The share of equal pairs, less those that two sources would give by chance among few positions."""
    positions, codes = np.unique(pairs.ravel(), return_inverse=True)
    audio, visual = codes.reshape(-1, 2).T
    equal, n = np.sum(audio == visual), len(pairs)
    matches = np.bincount(audio, minlength=len(positions)) @ np.bincount(visual, minlength=len(positions))
    chance = (matches - equal) / (n * (n - 1))
    return 1.0 if equal == n else float(max((equal / n - chance) / (1 - chance), 0.0))


def _least_squared_error(
    start: Values, names: list[str], estimates: Callable[[Values], Floats], y: Floats, period: float | None
) -> Values:
    """``start`` with ``names`` adjusted to the least squared error, if that is clearly less than its own."""
    unit = np.nanstd(y)

    def moved(name: str, step: float) -> float:
        if name == "p_common":
            return (1 + np.tanh(step)) / 2
        return start[name] + step * unit if name == "mu_p" else start[name] * np.exp(step)

    def values(steps: Floats) -> Values:
        return start | {name: float(moved(name, step)) for name, step in zip(names, steps, strict=True)}

    def errors(values: Values) -> Floats:
        return np.nan_to_num(_difference(estimates(values), y, period) / unit)

    # A rough minimum will do, since the error is flat around it.
    best = least_squares(
        lambda steps: errors(values(steps)).ravel(),
        np.zeros(len(names)),
        bounds=(-5, 5),
        ftol=1e-4,
        max_nfev=20,
    )
    before = (errors(start) ** 2).sum(axis=1)
    gain = before - (best.fun.reshape(-1, 2) ** 2).sum(axis=1)
    # The moments are the better estimates where the model is right, so a gain must be worth having (0.5%)
    # and beyond chance (2.5 standard errors).
    is_clear = gain.mean() > max(0.005 * before.mean(), 2.5 * gain.std() / np.sqrt(len(gain)))
    return values(best.x) if is_clear else start
