"""The look and the habits that every figure shares. The style never outlives the call that uses it."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from ..core.checks import check_number, check_option
from ..io.atomic import atomic_write
from ..io.outputs import FIGURE, FIGURE_FORMATS

# Okabe and Ito's palette, which stays distinct under the common kinds of color blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")
BLUE, RED, GREEN, ORANGE, PINK, SKY, BLACK, YELLOW = COLORS
GRAY = "#777777"
COLORMAP = "viridis"
REFERENCE_LINE: dict[str, Any] = {"color": GRAY, "linestyle": "--", "linewidth": 1, "zorder": 1}

_Plot = TypeVar("_Plot", bound=Callable[..., Any])
_LONGEST_LABEL = 18
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "figure.figsize": (4.8, 3.6),
    "image.cmap": COLORMAP,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals ask for TrueType
    "savefig.dpi": 300,
    "svg.hashsalt": "popcode",
}


@contextmanager
def styled() -> Iterator[None]:
    """Use popcode's style within a ``with`` block, such as for the panels of a figure of your own."""
    # rc_context would also undo the interactive mode that a notebook sets on its first figure.
    before = {key: mpl.rcParams[key] for key in _STYLE}
    mpl.rcParams.update(_STYLE)
    try:
        yield
    finally:
        mpl.rcParams.update(before)


def draws(kind: type, source: str) -> Callable[[_Plot], _Plot]:
    """Make a plot use the style, and refuse anything to draw but the ``kind`` that ``source`` returns."""

    def decorate(plot: _Plot) -> _Plot:
        first = next(iter(inspect.signature(plot).parameters))

        @functools.wraps(plot)
        def checked(*arguments: Any, **options: Any) -> Any:
            given = arguments[0] if arguments else options.get(first)
            if not isinstance(given, kind):
                raise ValueError(
                    f"{plot.__name__} draws the result of {source}, but got {type(given).__name__}."
                )
            try:
                with styled():
                    return plot(*arguments, **options)
            except KeyError as error:
                if not isinstance(given, pd.DataFrame):
                    raise
                raise ValueError(
                    f"{plot.__name__} draws the result of {source}, but this table has no {error}."
                ) from error

        return cast(_Plot, checked)

    return decorate


def get_axes(ax: Axes | None = None) -> Axes:
    """Return ``ax``, or the axes of a new pyplot figure if it is None."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots()[1]


def literal(label: object) -> str:
    """Escape a user's label so that Matplotlib draws it as text, not as math."""
    return str(label).replace("$", r"\$")


def axis_names(label: str | Sequence[str], n_axes: int) -> list[str]:
    """A name for each axis of a target, from as many names, or from one that is then numbered."""
    names = [label] if isinstance(label, str) else list(map(str, label))
    if len(names) >= n_axes:
        return names[:n_axes]
    return [f"{names[0]} {axis}" for axis in range(n_axes)]


def label_time(ax: Axes, duration: float | None) -> float:
    """Label x in seconds, or in bins without a ``duration``, and return the length of one bin along it."""
    ax.set_xlabel("Time (bins)" if duration is None else "Time (s)")
    return 1.0 if duration is None else check_number("duration", duration, 0, above=True)


def plot_path(
    ax: Axes, bins: np.ndarray, step: float, path: np.ndarray, period: float | None, **style: Any
) -> None:
    """Draw a path through time, broken where it wraps or where bins are skipped."""
    breaks = 1 + np.flatnonzero((np.abs(np.diff(path)) > (period or np.inf) / 2) | (np.diff(bins) > 1))
    ax.plot(np.insert(bins * step, breaks, np.nan), np.insert(path, breaks, np.nan), linewidth=1, **style)


def legend_above(ax: Axes) -> None:
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0, handlelength=1.5)


def shortened(text: str, longest: int = _LONGEST_LABEL) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def label_categories(axis: Axis, labels: Iterable[object]) -> None:
    """Label the positions 0, 1, 2, ... of an axis, thinned, shortened and slanted so that they fit."""
    texts = [f"{label:g}" if isinstance(label, float) else str(label) for label in labels]
    texts = [shortened(text) for text in texts]
    shown = range(0, len(texts), -(-len(texts) // (8 if isinstance(axis, XAxis) else 16)))
    is_crowded = isinstance(axis, XAxis) and len(shown) * (1 + max(map(len, texts))) > 32
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axis.set_ticks(shown, [literal(texts[position]) for position in shown], **slant)


@styled()
def save_figure(figure: Figure | Axes | np.ndarray, path: str | os.PathLike) -> None:
    """Write a figure as journals ask for it: with TrueType text in a PDF, and images at 300 dpi.

    Parameters
    ----------
    figure : Figure, Axes or array of Axes
        A figure, or what a plot returned.
    path : path
        Its suffix names the format, such as ``.pdf``, ``.svg`` or ``.png``.
    """
    whole = np.array(figure, dtype=object).flat[0].figure.figure  # an Axes may sit in a subfigure
    suffix = check_option(
        "A figure's suffix", Path(path).suffix[1:].lower(), whole.canvas.get_supported_filetypes()
    )
    with atomic_write(path) as temporary:
        marks = {"metadata": {"Creator": FIGURE}} if suffix in FIGURE_FORMATS else {}  # so a command knows it
        whole.savefig(temporary, format=suffix, **marks)
