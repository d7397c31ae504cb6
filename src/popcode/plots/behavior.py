"""People's reports against an observer's predictions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..observers.comparison import ObserverComparison
from .style import BLUE, GRAY, GREEN, RED, REFERENCE_LINE, draws, get_axes, literal

_COLORS = {"report_audio": BLUE, "report_visual": RED, "report_common": GREEN}
_BEHIND = {
    "aic": "AIC above the best",
    "bic": "BIC above the best",
    "log_likelihood": "Log-likelihood below the best (nats)",
    "cv_log_likelihood": "Held-out log-likelihood below the best (nats)",
}


@draws(pd.DataFrame, "observers.report_histograms")
def plot_report_histograms(
    histograms: pd.DataFrame, *, axes: np.ndarray | None = None, unit: str = "stimulus units"
) -> np.ndarray:
    """Draw reports (bars) and the model (lines), in a panel for each pair of stimuli.

    Parameters
    ----------
    histograms : DataFrame
        From `popcode.observers.report_histograms`.
    axes : (visual stimuli, audio stimuli) array of Axes, optional
    unit : str
        The unit of the reports, such as ``"degrees"``.
    """
    if histograms.empty:
        raise ValueError("There are no reports of a position to plot.")
    columns, rows = (list(histograms[name].cat.categories) for name in ("audio", "visual"))
    if axes is None:
        from matplotlib import pyplot

        size = 1.2 + 1.6 * max(len(columns), 3), 1.2 + 1.2 * len(rows)
        axes = pyplot.subplots(
            len(rows), len(columns), figsize=size, sharex=True, sharey=True, squeeze=False
        )[1]
    values = histograms["value"].unique()
    labeled, few = not pd.api.types.is_numeric_dtype(histograms["value"]), len(values) <= 15
    x = np.arange(len(values)) if labeled else values
    width = np.diff(x).min() * (0.8 if few else 1)
    for (audio, visual, report), own in histograms.groupby(["audio", "visual", "report"], observed=True):
        ax, color = axes[rows.index(visual), columns.index(audio)], _COLORS[report]
        ax.bar(x, own["observed"], width, color=color, alpha=0.3)
        ax.plot(x, own["predicted"], color=color, linewidth=1.2, marker="." if few else None)
    for ax, audio in zip(axes[0], columns, strict=True):
        ax.set_title(literal(f"audio {audio}"), fontsize="small")
    for ax, visual in zip(axes[:, 0], rows, strict=True):
        ax.set_ylabel(literal(f"visual {visual}"), fontsize="small")
    if labeled or len(values) <= 5:
        for ax in axes[-1]:
            ax.set_xticks(x, [literal(value) if labeled else f"{value:g}" for value in values])
    figure = axes[0, 0].figure
    figure.supxlabel("Report" if labeled else f"Report ({literal(unit)})", fontsize="medium")
    figure.supylabel("Share of trials", fontsize="medium")
    handles = [
        Patch(color=_COLORS[each], alpha=0.3, label=_sense(each)) for each in histograms["report"].unique()
    ]
    figure.legend(
        handles=[*handles, Line2D([], [], color=GRAY, label="model")], loc="outside upper right", ncols=3
    )
    return axes


@draws(pd.DataFrame, "observers.disparity_curves")
def plot_bias(curves: pd.DataFrame, *, ax: Axes | None = None, unit: str = "stimulus units") -> Axes:
    """Draw each sense's bias (points, ± standard error) and the model's (lines), from `disparity_curves`."""
    ax = _against_disparity(curves[curves["report"] != "report_common"], "a position", ax, unit)
    ax.axhline(0, **REFERENCE_LINE)
    ax.set_ylabel("Bias: report − correct report")
    return ax


@draws(pd.DataFrame, "observers.disparity_curves")
def plot_same_rate(curves: pd.DataFrame, *, ax: Axes | None = None, unit: str = "stimulus units") -> Axes:
    """Draw how often "same source" is reported (points) and predicted (line), from `disparity_curves`."""
    ax = _against_disparity(curves[curves["report"] == "report_common"], "same source", ax, unit)
    ax.set(ylabel='Share of "same source"', ylim=(-0.02, 1.02))
    return ax


@draws(ObserverComparison, "compare_observers")
def plot_observer_comparison(
    comparison: ObserverComparison, criterion: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw how far each model is behind each person's best one (points), and the mean of that (bars)."""
    ax, order = get_axes(ax), comparison.summary(criterion).index
    behind, y = comparison.differences(criterion)[order], np.arange(len(order))
    ax.barh(y, behind.mean(), color=BLUE, alpha=0.3)
    ax.plot(behind.to_numpy().T, y, "o", color=BLUE, markersize=3, clip_on=False)
    ax.set_yticks(y, map(literal, order))
    ax.set(xlabel=_BEHIND[criterion or comparison.criterion], ylim=(len(order) - 0.4, -0.6))
    return ax


def _sense(report: str) -> str:
    return "reports" if report == "report_common" else f"{report.removeprefix('report_')} reports"


def _against_disparity(curves: pd.DataFrame, what: str, ax: Axes | None, unit: str) -> Axes:
    if curves.empty:
        raise ValueError(f"There are no reports of {what} to plot.")
    ax = get_axes(ax)
    handles: list = []
    for report, own in curves.groupby("report"):
        color = _COLORS[report]
        ax.plot(own["disparity"], own["predicted"], color=color)
        points = own["disparity"], own["observed"], own["error"]
        handles.append(ax.errorbar(*points, fmt="o", color=color, markersize=4, label=_sense(report)))
    ax.legend(handles=[*handles, Line2D([], [], color=GRAY, label="model")])
    ax.set_xlabel(f"Disparity: visual − audio ({literal(unit)})")
    return ax
