"""Tuning curves from measured mean rates."""

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from ..core.checks import Floats, as_floats, check_count, check_number, check_range
from .tuning import Tuning


class MeasuredTuning(Tuning):
    """Smooth curves through each neuron's measured rates, along one dimension.

    Between two measurements a curve never overshoots them, and beyond the last it stays level.

    Parameters
    ----------
    stimuli : (points,) or (neurons, points) array_like
        In any order. The rates of a repeated stimulus are averaged.
    mean_rates : (neurons, points) array_like
        In Hz. NaN marks a stimulus that a neuron was not tested with.
    period : float, optional
        One full turn, if the stimuli are angles.
    degree : int, optional
        Fit a polynomial of this degree in place of passing through every rate. Use it where the rates are
        noisy beside the steps between them: a decoder would take that noise for information.

    Examples
    --------
    >>> MeasuredTuning([-9, 0, 9], [[10, 14, 24]], degree=1).rates([0, 9])
    array([[16.],
           [23.]])
    """

    ndim = 1

    def __init__(
        self,
        stimuli: ArrayLike,
        mean_rates: ArrayLike,
        *,
        period: float | None = None,
        degree: int | None = None,
    ) -> None:
        self.stimuli, self.mean_rates = as_floats("stimuli", stimuli), as_floats("mean_rates", mean_rates)
        shape = self.mean_rates.shape
        if len(shape) != 2 or not shape[0] or self.stimuli.shape not in (shape, shape[1:]):
            raise ValueError(
                "mean_rates must be (neurons, points), and stimuli the same or (points,), but they have the "
                f"shapes {shape} and {self.stimuli.shape}."
            )
        self.period = None if period is None else check_number("period", period, 0, above=True)
        self.degree = None if degree is None else check_count("degree", degree)
        if self.period and self.degree:
            raise ValueError(
                "A polynomial doesn't close around a circle, so give degree or period, not both."
            )
        self.n_neurons = shape[0]
        stimuli_by_neuron = np.broadcast_to(self.stimuli, shape)
        self._curves = list(map(self._curve, range(self.n_neurons), stimuli_by_neuron, self.mean_rates))

    def _curve(self, neuron: int, stimuli: Floats, rates: Floats) -> Polynomial | PchipInterpolator:
        tested, period = ~np.isnan(stimuli + rates), self.period
        stimuli, rates = check_range("stimuli", stimuli[tested]), check_range("mean_rates", rates[tested], 0)
        knots, knot_of = np.unique(stimuli % period if period else stimuli, return_inverse=True)
        if len(knots) < (needed := (self.degree or 1) + 1):
            raise ValueError(
                f"Neuron {neuron} needs rates at {needed} different stimuli, but has {len(knots)}."
            )
        means = np.bincount(knot_of, rates) / np.bincount(knot_of)
        if self.degree:
            return Polynomial.fit(stimuli, rates, self.degree)
        if period:
            knots, means = np.add.outer([-period, 0, period], knots).ravel(), np.tile(means, 3)
        return PchipInterpolator(knots, means)

    def rates(self, s: ArrayLike) -> Floats:
        stimuli = self.as_columns(s)[:, 0] % self.period if self.period else self.as_columns(s)[:, 0]
        ends = (curve.domain if isinstance(curve, Polynomial) else curve.x[[0, -1]] for curve in self._curves)
        rates = [curve(stimuli.clip(*own)) for curve, own in zip(self._curves, ends, strict=True)]
        return np.column_stack(rates).clip(min=0)
