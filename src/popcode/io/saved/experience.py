"""The sums to which a movement decoder's ``partial_fit`` adds. A file of format 1 has none."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...decoding.motor.experience import Experience
from ...decoding.motor.regression import NeuronRegression
from .fields import Fields, Group, attributes

_ORIGIN = {"mean": "neurons", "center": "dims", "scale": "dims"}
_REGRESSION = {"gram": "terms terms", "cross": "terms neurons", "counts": "neurons", "squares": "neurons"}


def store_experience(decoder: Any, name_sums: Callable[..., dict[str, Any]]) -> Group:
    """``name_sums`` takes the parts of the decoder's sums, and gives them by name."""
    past = decoder.experience_
    return Group(experience_=past and Group(attributes(past, *_ORIGIN, "n_bins") | name_sums(*past.sums)))


def restore_experience(fields: Fields, read_sums: Callable[[Fields], Any]) -> Any:
    if not fields.has("experience_"):
        return None
    stored = fields.group("experience_")
    origin = stored.arrays(_ORIGIN)
    if not (origin["scale"] > 0).all():
        raise ValueError(f"{stored.path}/scale must be positive")
    return Experience(**origin, n_bins=stored.number("n_bins", 1), sums=read_sums(stored))


def store_regression(regression: NeuronRegression) -> Group:
    missed = np.reshape(list(regression.missed.values()), (-1, *regression.gram.shape))
    gappy = np.array(list(regression.missed), dtype=np.intp)
    return Group(attributes(regression, *_REGRESSION), gappy=gappy, missed=missed)


def restore_regression(fields: Fields, n_predictors: int) -> NeuronRegression:
    fields.size("terms", n_predictors + 1)
    gappy, missed = fields.indices("gappy", "gappy", "neurons"), fields.array("missed", "gappy terms terms")
    return NeuronRegression(
        **fields.arrays(_REGRESSION), missed=dict(zip(gappy.tolist(), missed, strict=True))
    )
