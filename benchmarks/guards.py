"""What the guards add to a fit and to a prediction, on data without faults. At 0.83x, that is a fifth."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.base import clone

import popcode as pc

from .harness import Comparison, Figure
from .motor import recording

PEER = "robust=False"


def comparisons() -> Iterator[Comparison | Figure]:
    X, velocity = recording(10_000)
    direction, circle = np.arctan2(velocity[:, 1], velocity[:, 0]), pc.Circle(2 * np.pi)
    cases = [
        (pc.DiscreteDecoder(), circle.with_points(8).index(direction)),
        (pc.ContinuousDecoder(circle), direction),
        (pc.SequenceDecoder(pc.ContinuousDecoder(circle)), direction),
        (pc.KalmanDecoder(), velocity),
        (pc.LinearDecoder(7), velocity),
        (pc.LinearDecoder(), velocity),
        (pc.PopulationVectorDecoder(), velocity),
    ]
    for guarded, y in cases:
        plain = clone(guarded).set_params(robust=False)
        name = type(guarded).__name__ + "(history=7)" * bool(getattr(guarded, "history", 0))
        fits = (partial(each.fit, X, y) for each in (guarded, plain))
        yield Comparison(f"{name} fit with guards, 10,000 × 192", PEER, *fits, 1 / 1.2, None)
        predictions = (partial(each.fit(X, y).predict, X) for each in (guarded, plain))
        yield Comparison(f"{name} predict with guards, 10,000 × 192", PEER, *predictions, None, None)
