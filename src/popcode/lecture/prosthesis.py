"""A slide on steering a cursor with neurons."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..decoding.linear import LinearDecoder
from ..plots.prosthesis import plot_paths
from ..plots.style import styled
from ..prosthetics.loop import ClosedLoop
from ..prosthetics.user import User
from .slide import Slide, new_slide


@styled()
def plot_reaching(
    *,
    n_neurons: int | Sequence[int] = (12, 48, 192),
    decoder: Any = None,
    bin_width: float = 0.05,
    delay: float = 0.2,
    random_state: Any = 0,
) -> Slide:
    """Draw a prosthesis's reaches to eight targets, with a panel for each number of neurons.

    ``decoder`` is a `LinearDecoder` by default, and gets its best gain. The user sees the cursor ``delay``
    seconds late.
    """
    if not (sizes := np.ravel(n_neurons).tolist()):
        raise ValueError("n_neurons must be one number or several, but is empty.")
    title = "A prosthesis reaches straighter with more neurons"
    slide, axes = new_slide(title, 1, len(sizes), 4.1, squeeze=False)
    for ax, n in zip(axes[0], sizes, strict=True):
        loop = ClosedLoop(n, user=User(delay=delay), bin_width=bin_width)
        fitted = loop.calibrate(LinearDecoder() if decoder is None else decoder, random_state=random_state)
        best = loop.tune(fitted, gains=[1, 2, 4], smoothings=0, n_trials=16, random_state=random_state)
        session = loop.run(fitted, n_trials=32, gain=best["gain"], random_state=random_state)
        summary = session.summary()
        plot_paths(session, n_trials=16, ax=ax).set_title(
            f"{n} neurons: {summary['success_rate']:.0%} of targets"
        )
        ax.label_outer()
        slide.results[f"Throughput, {n} neurons (bits/s)"] = summary["throughput"]
    return slide
