"""A model's parameters from trials whose true stimuli are known."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from sklearn.base import clone

from ..core.checks import Floats, as_floats
from ..core.spaces import wrap
from .grid import GridCues

if TYPE_CHECKING:
    from .model import Cues, FusionModel

Model = TypeVar("Model", bound="FusionModel")


def learn(model: Model, cues: "Cues", y: ArrayLike) -> Model:
    """A copy of ``model`` with a value for each parameter that is None."""
    stimuli = as_floats("y", y)
    if stimuli.shape != (*cues.shape, 2) or stimuli.ndim != 2:
        raise ValueError(
            f"y must hold the audio and the visual stimulus of each trial, with shape (trials, 2), but has "
            f"{stimuli.shape} for cues of shape {cues.shape}."
        )
    if np.isinf(stimuli).any():
        raise ValueError("y must be finite, or NaN for an absent stimulus, but holds an infinity.")
    given = model.parameters()
    flat = np.inf in (given.get("sigma_p"), given.get("sigma_d"))
    free = [name for name, value in given.items() if value is None and not (name == "mu_p" and flat)]
    values = {"mu_p": 0.0} if given["mu_p"] is None else {}
    if free:
        period = cues.axis.period if isinstance(cues, GridCues) else None
        statistics = _statistics(stimuli, period, given["mu_p"])
        values |= {name: statistics[name] for name in free}
        values |= _tuned(clone(model).set_params(**values), cues, stimuli, period, free)
    return clone(model).set_params(**values)


def _difference(a: Floats, b: Floats | float, period: float | None) -> Floats:
    return wrap(a - b, period) if period else a - b


def _statistics(y: Floats, period: float | None, mu_p: float | None) -> dict[str, float]:
    """Each parameter as the moment of the stimuli that defines it."""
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


def _tuned(
    model: "FusionModel", cues: "Cues", y: Floats, period: float | None, free: list[str]
) -> dict[str, float]:
    """The values with the least squared error, if that is clearly below the model's own. Else nothing."""
    if "strategy" in model.get_params():
        model.set_params(strategy="averaging")
    start = model.get_params()
    flat, unit = np.inf in (start.get("sigma_p"), start.get("sigma_d")), np.nanstd(y)
    names = [
        name for name in free if (0 < start[name] < np.inf if "sigma" in name else name != "mu_p" or not flat)
    ]

    def values(steps: Floats) -> dict[str, float]:
        moved = {
            "p_common": lambda step: (1 + np.tanh(step)) / 2,
            "mu_p": lambda step: start["mu_p"] + step * unit,
        }
        return {
            name: float(moved[name](step) if name in moved else start[name] * np.exp(step))
            for name, step in zip(names, steps, strict=True)
        }

    def errors(changes: dict[str, float]) -> Floats:
        return np.nan_to_num(_difference(model.set_params(**changes)._estimates(cues), y, period) / unit)

    if not names:
        return {}
    before = (errors({}) ** 2).sum(axis=1)
    best = least_squares(
        lambda steps: errors(values(steps)).ravel(),
        np.zeros(len(names)),
        bounds=(-5, 5),
        ftol=1e-4,
        max_nfev=20,
    )
    gain = before - (best.fun.reshape(-1, 2) ** 2).sum(axis=1)
    clear = gain.mean() > max(0.005 * before.mean(), 2.5 * gain.std() / np.sqrt(len(gain)))
    return values(best.x) if clear else {}
