"""Tuning curves that come as an array, with the labels that pandas or pynapple put on it."""

import operator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from ..core.checks import Floats, as_floats
from ..core.grids import Circle, Grid
from ..core.spaces import Space


def unit_labels(rates: Any) -> np.ndarray | None:
    """A DataFrame's index, or the ``unit`` of pynapple's tuning curves."""
    units = getattr(rates, "coords", {}).get("unit", rates.index if hasattr(rates, "columns") else None)
    return None if units is None else np.array(np.asarray(units).tolist(), dtype=object)


def centered_on(space: Space, rates: Any) -> Space:
    """``space``, with each circle turned by under a step, so that its points are the bin centers."""
    if not isinstance(space, Grid) or not (centers := _bin_centers(space, rates)):
        return space
    axes = list(space.axes)
    for k, (axis, own) in enumerate(zip(axes, centers, strict=True)):
        if isinstance(axis, Circle):
            offset = round(float(np.mean(own / axis.step - np.arange(axis.n))), 6) % 1
            axes[k] = replace(axis, offset=offset * axis.step)
    return reduce(operator.mul, axes)


def curves_on(space: Space, rates: Any) -> Floats:
    """The curves as (neurons, points). Where they give their bin centers, each goes to its nearest point."""
    values = np.atleast_2d(as_floats("tuning", rates))
    if isinstance(space, Grid):
        for k, centers in enumerate(_bin_centers(space, rates)):
            axis = space.axes[k]
            # A center on the border of two cells goes to the lower one, whatever the rounding.
            nearest = axis.index(centers - 1e-6 * axis.step)
            is_near = axis.distance(centers, axis.points[nearest]) < axis.step
            if len(set(nearest.tolist())) < axis.n or not is_near.all():
                raise ValueError(
                    f"The tuning curves' bin centers run from {centers[0]:.4g} to {centers[-1]:.4g}, so they "
                    f"are not the points of {axis}. Give a space whose points they are."
                )
            values = values.take(np.argsort(nearest), axis=k + 1)
    return values.reshape(len(values), -1) if values.shape[1:] == space.shape else values


def _bin_centers(space: Grid, rates: Any) -> list[Floats]:
    """For each axis, the stimuli at which the curves were measured. None at all, unless they say so."""
    names = getattr(rates, "dims", ())[1:]
    if not names or rates.shape[1:] != space.shape or not all(name in rates.coords for name in names):
        return []
    return [as_floats("A bin center", rates.coords[name]) for name in names]
