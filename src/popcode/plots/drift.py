"""What has become of the channels, and how decoders fare over many days."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..core.checks import check_option
from ..decoding.adaptive import AdaptiveDecoder
from .style import (
    BLACK,
    BLUE,
    GRAY,
    GREEN,
    ORANGE,
    PINK,
    RED,
    REFERENCE_LINE,
    draws,
    get_axes,
    label_categories,
    literal,
)

_LOOKS = {
    "stable": (GRAY, "."),
    "rescaled": (BLUE, "o"),
    "retuned": (GREEN, "D"),
    "swapped": (PINK, "s"),
    "noisy": (RED, "^"),
    "dead": (BLACK, "x"),
    "new": (ORANGE, "P"),
}
_MEASURES = {
    "gain": "Gain since the fit",
    "similarity": "Tuning's correlation with the fit's",
    "information": "Share of the fit's information",
}
_FIGURES = {
    "throughput": "Throughput (bits/s)",
    "success_rate": "Success rate",
    "time_to_target": "Time to target (s)",
}


@draws(AdaptiveDecoder, "AdaptiveDecoder.fit")
def plot_channels(decoder: AdaptiveDecoder, measure: str = "gain", *, ax: Axes | None = None) -> Axes:
    """Draw each channel's "gain", "similarity" or "information", marked by its state.

    A channel that has no value, such as a new one's gain, is drawn at zero. Unused ones are left out.
    """
    label, channels = _MEASURES[check_option("measure", measure, _MEASURES)], decoder.channels_
    ax, values = get_axes(ax), channels[measure].fillna(0).to_numpy()
    for state, (color, marker) in _LOOKS.items():
        if (own := np.flatnonzero(channels["state"] == state)).size:
            ax.plot(own, values[own], marker, color=color, markersize=4, label=f"{state} ({own.size})")
    if measure != "information":
        ax.axhline(1, **REFERENCE_LINE)
    if decoder.neuron_labels_ is not None:
        label_categories(ax.xaxis, channels.index)
    ax.set(xlabel="Channel", ylabel=label, title=f"{decoder.information_:.0%} of the information is left")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0)
    return ax


@draws(pd.DataFrame, "prosthetics.compare_days")
def plot_days(days: pd.DataFrame, figure: str = "throughput", *, ax: Axes | None = None) -> Axes:
    """Draw each decoder's "throughput", "success_rate" or "time_to_target" on each day."""
    label, ax = _FIGURES[check_option("figure", figure, _FIGURES)], get_axes(ax)
    for name, own in days.groupby("decoder", sort=False):
        ax.plot(own["day"], own[figure], marker=".", label=literal(name))
    ax.set(xlabel="Day", ylabel=label, ylim=(0, None))
    ax.legend()
    return ax
