"""What the lecture's figures share."""

from typing import Any, cast

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from ..core.checks import Floats


class Slide(Figure):
    """A Matplotlib figure, sized for a slide.

    Attributes
    ----------
    results : dict
        What its simulation measured, by name. Errors and accuracies are on held-out trials.
    """

    results: dict[str, float]


def new_slide(title: str, n_rows: int, n_columns: int, height: float, **options: Any) -> tuple[Slide, Any]:
    """A slide with a title, and its grid of axes."""
    slide = cast(Slide, pyplot.figure(figsize=(9.6, height), FigureClass=Slide))
    slide.suptitle(title, fontsize="x-large")
    slide.results = {}
    return slide, slide.subplots(n_rows, n_columns, **options)


def rms(errors: Floats) -> float:
    """The root mean square."""
    return float(np.sqrt(np.mean(errors**2)))
