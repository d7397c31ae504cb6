"""Checks of arguments. Each error says what came and what is wanted."""

import difflib
import importlib
import numbers
from collections.abc import Collection, Iterable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..kernels import Floats as Floats
from ..kernels import Indices as Indices


def as_floats(name: str, value: Any) -> Floats:
    """``value`` as a float64 array."""
    try:
        array = np.asarray(value)
        if array.dtype.kind == "c":
            raise TypeError("they are complex (Complex data not supported)")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers, but {error}.") from None


def check_range(
    name: str,
    value: Any,
    low: float = -np.inf,
    high: float = np.inf,
    *,
    above: bool = False,
    infinite: bool = False,
) -> Floats:
    """``value`` as a float64 array within [low, high]; ``above`` leaves out ``low`` itself."""
    array = as_floats(name, value)
    valid = (array > low if above else array >= low) & (array <= high)
    if not infinite:
        valid &= np.isfinite(array)
    if not valid.all():
        wanted = [] if infinite or np.isfinite([low, high]).all() else ["finite"]
        if low > -np.inf:
            wanted.append(f"{'above' if above else 'at least'} {low:g}")
        if high < np.inf:
            wanted.append(f"at most {high:g}")
        came = None if value is None else f"{array[~valid].flat[0]:g}"
        raise ValueError(f"{name} must be {' and '.join(wanted) or 'a number'}, but got {came}.")
    return array


def check_number(
    name: str,
    value: Any,
    low: float = -np.inf,
    high: float = np.inf,
    *,
    above: bool = False,
    infinite: bool = False,
) -> float:
    """As `check_range`, for one number."""
    is_plain = type(value) is float or type(value) is int  # the usual case, on the path of every live bin
    if (
        is_plain
        and (low < value if above else low <= value)
        and value <= high
        and (infinite or abs(value) < np.inf)
    ):
        return float(value)
    if np.ndim(value):
        raise ValueError(f"{name} must be one number, but got shape {np.shape(value)}.")
    return float(check_range(name, value, low, high, above=above, infinite=infinite))


def check_count(name: str, value: Any, low: int = 1) -> int:
    """``value`` as a whole number of at least ``low``."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < low:
        raise ValueError(f"{name} must be a whole number of at least {low}, but got {value!r}.")
    return int(value)


def check_option(name: str, value: Any, options: Collection[str]) -> str:
    """``value``, if it is one of ``options``."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, but got {value!r}.")
    return value


def check_flag(name: str, value: Any) -> bool:
    """``value``, if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, but got {value!r}.")
    return bool(value)


def per_row(name: str, value: Any, n_rows: int, low: float = 0.0, *, above: bool = False) -> Floats:
    """One finite number for each row, from one number or from ``n_rows`` of them. Not to be written to."""
    array = check_range(name, value, low, above=above)
    if array.shape not in ((), (n_rows,)):
        raise ValueError(
            f"{name} must be one number or one for each of the {n_rows} rows, but has shape {array.shape}."
        )
    return np.broadcast_to(array, n_rows)


def check_stimuli(values: Floats, ndim: int, owner: object) -> Floats:
    """``values`` as (samples, dims), from that, from (samples,) for one dimension, or from one stimulus."""
    if values.ndim < 2 and (ndim == 1 or values.size == ndim):
        return values.reshape(-1, ndim)
    if values.ndim != 2 or values.shape[1] != ndim:
        wanted = "(samples,)" if ndim == 1 else f"(samples, {ndim})"
        raise ValueError(f"Stimuli for {owner} must have shape {wanted}, but have {values.shape}.")
    return values


def check_paired(y: np.ndarray, n_rows: int) -> None:
    """Refuse targets that aren't one for each row."""
    if y.shape[:1] != (n_rows,):
        raise ValueError(f"y must have a value for each of the {n_rows} rows of X, but has shape {y.shape}.")


def row_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Each row's weight, which is 1 by default."""
    return per_row("sample_weight", 1 if sample_weight is None else sample_weight, n_rows)


def check_prior(prior: ArrayLike, size: int, what: str = "point") -> Floats:
    """A probability for each of ``size`` points, scaled to sum to 1."""
    array = as_floats("A prior probability", prior).ravel()
    if array.size != size:
        raise ValueError(f"prior must have a probability for each {what} ({size}), but has {array.size}.")
    if not (array.min() >= 0 and 0 < array.max() <= 1):
        check_range("A prior probability", array, 0, 1)
        raise ValueError(f"prior is zero everywhere; at least one {what} must be possible.")
    return array / array.sum()


def chosen_prior(prior: Any, empirical: Floats, reached: np.ndarray, what: str = "point") -> Floats:
    """What a decoder's ``prior`` setting stands for. A uniform one follows the weights ``reached``."""
    if not isinstance(prior, str):
        return check_prior(prior, len(empirical), what)
    is_empirical = check_option("prior", prior, ("empirical", "uniform")) == "empirical"
    return empirical if is_empirical else reached / reached.sum()


def near_names(name: object, known: Iterable[object]) -> str:
    """A sentence that lists the known names nearest to a wrong one."""
    by_lower = {str(each).lower(): each for each in known}
    near = difflib.get_close_matches(str(name).lower(), by_lower, n=3)
    if near:
        return f"Did you mean {' or '.join(repr(by_lower[each]) for each in near)}?"
    return f"There are: {listed(by_lower.values())}."


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {module}, which comes with the extra popcode[{extra}]. "
            f'In popcode\'s folder, run: pip install ".[{extra}]"'
        ) from error
