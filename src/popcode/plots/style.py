"""The one look that every figure shares. It never outlives the call that uses it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from ..io.atomic import atomic_write

# Okabe and Ito's palette, which stays distinct under the common kinds of color blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")
BLUE, RED, GREEN, ORANGE, PINK, SKY, BLACK, YELLOW = COLORS
GRAY = "#777777"
COLORMAP = "viridis"
REFERENCE_LINE: dict[str, Any] = {"color": GRAY, "linestyle": "--", "linewidth": 1, "zorder": 1}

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
    "savefig.dpi": 200,
    "svg.hashsalt": "popcode",
}


@contextmanager
def styled() -> Iterator[None]:
    """Use popcode's style within a ``with`` block or a decorated function."""
    # rc_context would also undo the interactive mode that a notebook sets on its first figure.
    before = {key: mpl.rcParams[key] for key in _STYLE}
    mpl.rcParams.update(_STYLE)
    try:
        yield
    finally:
        mpl.rcParams.update(before)


def get_axes(ax: Axes | None = None, **subplot_kw: Any) -> Axes:
    """Return ``ax``, or the axes of a new pyplot figure if it is None."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(subplot_kw=subplot_kw)[1]


def literal(label: object) -> str:
    """Escape a user's label so that Matplotlib draws it as text, not as math."""
    return str(label).replace("$", r"\$")


def label_categories(axis: Axis, labels: Iterable[object]) -> None:
    """Label the positions 0, 1, 2, ... of an axis, thinned, shortened and slanted so that they fit."""
    texts = [f"{label:g}" if isinstance(label, float) else str(label) for label in labels]
    texts = [text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…" for text in texts]
    shown = range(0, len(texts), -(-len(texts) // (8 if isinstance(axis, XAxis) else 16)))
    is_crowded = isinstance(axis, XAxis) and len(shown) * (1 + max(map(len, texts))) > 32
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axis.set_ticks(shown, [literal(texts[position]) for position in shown], **slant)


@styled()
def save_figure(figure: Figure, path: str | os.PathLike, inputs: Iterable[str | os.PathLike] = ()) -> None:
    """Write a figure atomically, in the format that the suffix of ``path`` names."""
    with atomic_write(path, inputs) as temporary:
        figure.savefig(temporary)
