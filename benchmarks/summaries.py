"""What a posterior says of itself, beside plain NumPy."""

from functools import partial

import numpy as np
from scipy import special

import popcode as pc

from .decoding import SIZES, SPACE, numpy_posterior, trials
from .harness import Comparison, counted, same_numbers

POINTS, CIRCLE, PLANE = SPACE.points, pc.Circle(360, SPACE.n), pc.Line(0, 1, 11) * pc.Line(0, 1, 11)
PHASORS = np.column_stack([np.cos(np.radians(CIRCLE.points)), np.sin(np.radians(CIRCLE.points))])


def within_a_step(ours, theirs):
    np.testing.assert_allclose(ours, theirs, atol=SPACE.step)


def direction(p):
    x, y = (p @ PHASORS).T
    return np.degrees(np.arctan2(y, x)) % 360


def interval(p):
    below = p.cumsum(axis=1)
    return POINTS[(below < 0.05).sum(axis=1)], POINTS[(below < 0.95).sum(axis=1)]


def mass_at(p, y):
    return p[np.arange(len(y)), np.rint((y - SPACE.low) / SPACE.step).astype(int)]


def contains(p, y):
    own = mass_at(p, y)
    return (p * (p > own[:, None])).sum(axis=1) + own / 2 <= 0.9


def comparisons():
    for n_rows in SIZES[1:]:
        counts, y = trials(n_rows)
        p, y, size = numpy_posterior(counts), y.clip(-39, 39), counted(n_rows, "row")
        line, circle, plane = (partial(pc.Posterior, space, p) for space in (SPACE, CIRCLE, PLANE))
        yield from summaries(size, line, circle, plane, p, y)


def summaries(size, line, circle, plane, p, y):
    """A posterior keeps its summaries, so each call makes a new one."""
    logs = np.log(p + 1e-300)
    jobs = {
        "from_log_likelihood": (
            lambda: pc.Posterior.from_log_likelihood(SPACE, logs).probability,
            lambda: special.softmax(logs, axis=1),
        ),
        "mean": (lambda: line().mean, lambda: p @ POINTS),
        "mean on a circle": (lambda: circle().mean, lambda: direction(p)),
        "mean on a plane": (lambda: plane().mean, lambda: p @ PLANE.points),
        "sd": (lambda: line().sd, lambda: np.sqrt(p @ POINTS**2 - (p @ POINTS) ** 2)),
        "median": (lambda: line().median, lambda: POINTS[(p.cumsum(axis=1) < 0.5).sum(axis=1)]),
        "mode": (lambda: line().mode, lambda: POINTS[p.argmax(axis=1)]),
        "interval": (lambda: line().interval(), lambda: interval(p)),
        "contains": (lambda: line().contains(y), lambda: contains(p, y)),
        "log_density": (lambda: line().log_density(y), lambda: np.log(mass_at(p, y) / SPACE.step)),
        "entropy": (lambda: line().entropy, lambda: -(p * np.log(p + 1e-300)).sum(axis=1)),
    }
    for name, calls in jobs.items():
        check = within_a_step if name in ("median", "mode", "interval") else same_numbers
        yield Comparison(f"Posterior.{name}, {size}", "NumPy", *calls, check=check)
