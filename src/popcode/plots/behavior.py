"""People's reports against an observer's predictions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..core.checks import check_option
from ..observers.comparison import ObserverComparison
from .style import (
    BLACK,
    BLUE,
    COLORMAP,
    GRAY,
    GREEN,
    RED,
    REFERENCE_LINE,
    draws,
    get_axes,
    legend_above,
    literal,
)

_COLORS = {"report_audio": BLUE, "report_visual": RED, "report_common": GREEN}
_ALONE: dict[str, Any] = {"audio alone": BLACK, "visual alone": RED}
_BEHIND = {
    "aic": "AIC above the best",
    "bic": "BIC above the best",
    "log_likelihood": "Log-likelihood below the best (nats)",
    "cv_log_likelihood": "Held-out log-likelihood below the best (nats)",
}


@draws(pd.DataFrame, "observers.report_histograms")
def plot_report_histograms(
    histograms: pd.DataFrame,
    *,
    level: str | None = None,
    axes: np.ndarray | None = None,
    unit: str = "stimulus units",
) -> np.ndarray:
    """Draw reports (bars) and the model (lines), in a panel for each pair of stimuli.

    Parameters
    ----------
    histograms : DataFrame
        From `popcode.observers.report_histograms`.
    level : str, optional
        One of the table's, such as ``"visual level 2"``. Trials with one cue are shown where they share its
        reliability. By default, the levels are pooled.
    axes : (visual stimuli, audio stimuli) array of Axes, optional
    unit : str
        The unit of the reports, such as ``"degrees"``.
    """
    if histograms.empty:
        raise ValueError("There are no reports of a position to plot.")
    columns, rows = (list(histograms[name].cat.categories) for name in ("audio", "visual"))
    if level is not None:
        histograms = _at_level(
            histograms, check_option("level", level, histograms["level"].unique().tolist())
        )
    if axes is None:
        axes = _panels(len(rows), len(columns), (1.2 + 1.6 * max(len(columns), 3), 1.2 + 1.2 * len(rows)))
    values = histograms["value"].unique()
    labeled, few = not pd.api.types.is_numeric_dtype(histograms["value"]), len(values) <= 15
    x = np.arange(len(values)) if labeled else values
    width = np.diff(x).min() * (0.8 if few else 1)
    for (audio, visual, report), own in histograms.groupby(["audio", "visual", "report"], observed=True):
        ax, color = axes[rows.index(visual), columns.index(audio)], _COLORS[report]
        observed, predicted = (
            np.average(own[name].to_numpy().reshape(-1, len(x)), 0, own["n_trials"].iloc[:: len(x)])
            for name in ("observed", "predicted")
        )
        ax.bar(x, observed, width, color=color, alpha=0.3)
        ax.plot(x, predicted, color=color, linewidth=1.2, marker="." if few else None)
    for ax, audio in zip(axes[0], columns, strict=True):
        ax.set_title(literal(f"audio {audio}"), fontsize="small")
    for ax, visual in zip(axes[:, 0], rows, strict=True):
        ax.set_ylabel(literal(f"visual {visual}".replace(" to ", "\nto ")), fontsize="small")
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


@draws(pd.DataFrame, "ObserverComparison.group")
def plot_group(group: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each model's frequency and interval (points), and its protected exceedance (bars)."""
    ax, y = get_axes(ax), np.arange(len(group))
    ax.barh(y, group["protected_exceedance"], color=BLUE, alpha=0.3, label="protected exceedance")
    spread = abs(group[["low", "high"]].to_numpy().T - group["frequency"].to_numpy())
    ax.errorbar(group["frequency"], y, xerr=spread, fmt="o", color=BLUE, markersize=4, label="frequency")
    ax.axvline(1 / len(group), **REFERENCE_LINE)
    ax.set_yticks(y, map(literal, group.index))
    ax.set(xlabel="Share of people, or probability", xlim=(0, 1), ylim=(len(group) - 0.4, -0.6))
    legend_above(ax)
    return ax


@draws(pd.DataFrame, "observers.psychometric_curves")
def plot_psychometric(
    curves: pd.DataFrame, *, axes: np.ndarray | None = None, unit: str = "stimulus units"
) -> np.ndarray:
    """Draw the share of "right" (points, ± standard error) and the model (lines), from `psychometric_curves`.

    There is a column for each level, and a row for each report that was asked with both cues. Each cue alone
    is shown wherever it has that reliability. If the curves are flat over most of the stimuli, the axis shows
    their rise.
    """
    conflicts = [each for each in curves["condition"].cat.categories if each not in _ALONE]
    levels = distinct_levels(curves)
    reports = curves.loc[curves["condition"].isin(conflicts), "report"].unique().tolist() or [None]
    if axes is None:
        axes = _panels(len(reports), len(levels), (2 + 2.8 * len(levels), 0.6 + 2.6 * len(reports)))
    colors = _ALONE | dict(
        zip(conflicts, colormaps[COLORMAP](np.linspace(0.1, 0.9, len(conflicts))), strict=True)
    )
    for (row, column), ax in np.ndenumerate(axes):
        shown = _at_level(curves, levels[column])
        shown = shown[(shown["report"] == reports[row]) | shown["condition"].isin(_ALONE)]
        for condition, own in shown.groupby("condition", observed=True):
            _points_and_line(ax, own, "stimulus", colors[condition], "s" if condition in _ALONE else "o")
        ax.axhline(0.5, **REFERENCE_LINE)
        title = [levels[column], reports[row] and _sense(reports[row])]
        ax.set(title=literal(", ".join(filter(None, title))), ylim=(-0.03, 1.03))
    rising = curves.loc[curves["predicted"].between(0.05, 0.95), "stimulus"]
    extent = rising.max() - rising.min()
    if 0 < extent < np.ptp(curves["stimulus"]) / 2:  # on the whole axis, the rise would be a sliver
        axes[0, 0].set_xlim(rising.min() - extent / 3, rising.max() + extent / 3)
    figure = axes[0, 0].figure
    figure.supxlabel(f"Stimulus of the reported sense ({literal(unit)})", fontsize="medium")
    figure.supylabel('Share of "right"', fontsize="medium")
    handles = [Line2D([], [], color=colors[each], label=each) for each in curves["condition"].cat.categories]
    figure.legend(handles=handles, loc="outside right center")
    return axes


@draws(pd.DataFrame, "observers.optimality_test")
def plot_optimality(
    test: pd.DataFrame, *, axes: np.ndarray | None = None, unit: str = "stimulus units"
) -> np.ndarray:
    """Draw measured against optimal thresholds and weights, ± standard errors, for each person and level."""
    if test.empty:
        raise ValueError("There is no test to plot: it needs trials with each cue alone, and with both.")
    names = {"threshold": f"threshold ({literal(unit)})", "visual_weight": "visual weight"}
    quantities = test.groupby("quantity")
    if axes is None:
        axes = _panels(1, len(quantities), (3.6 * len(quantities), 3.5), share=False)[0]
    for ax, (quantity, rows) in zip(axes, quantities, strict=True):
        for level, own in rows.groupby("level", sort=False):
            errors = own["measured_error"], own["optimal_error"]
            ax.errorbar(own["optimal"], own["measured"], *errors, fmt="o", markersize=4, label=literal(level))
        values = rows[["measured", "optimal"]].to_numpy()
        limits = min(0, 1.2 * values.min()), max(quantity == "visual_weight", 1.2 * values.max())
        ax.axline((0, 0), slope=1, **REFERENCE_LINE)
        ax.set(
            xlabel=f"Optimal {names[quantity]}",
            ylabel=f"Measured {names[quantity]}",
            xlim=limits,
            ylim=limits,
        )
    if test["level"].nunique() > 1:
        axes[0].legend()
    return axes


def distinct_levels(summary: pd.DataFrame) -> list[str]:
    """The levels of a summary that each need a panel: those that are not part of another."""
    levels = summary["level"].sort_values().unique().tolist()
    return [level for level in levels if not any(_parts(level) < _parts(other) for other in levels)]


def _parts(level: str) -> set[str]:
    return set(level.split(", ")) - {""}


def _at_level(summary: pd.DataFrame, level: str) -> pd.DataFrame:
    return summary[[_parts(each) <= _parts(level) for each in summary["level"]]]


def _panels(n_rows: int, n_columns: int, size: tuple[float, float], share: bool = True) -> np.ndarray:
    from matplotlib import pyplot

    return pyplot.subplots(n_rows, n_columns, figsize=size, sharex=share, sharey=share, squeeze=False)[1]


def _sense(report: str) -> str:
    return "reports" if report == "report_common" else f"{report.removeprefix('report_')} reports"


def _points_and_line(ax: Axes, curve: pd.DataFrame, x: str, color: Any, marker: str = "o") -> None:
    ax.plot(curve[x], curve["predicted"], color=color)
    ax.errorbar(
        curve[x], curve["observed"], curve["error"], fmt=marker, color=color, markersize=4, linewidth=0.8
    )


def _against_disparity(curves: pd.DataFrame, what: str, ax: Axes | None, unit: str) -> Axes:
    """Each report has its color, which fades from the first level to the last."""
    if curves.empty:
        raise ValueError(f"There are no reports of {what} to plot.")
    ax, levels = get_axes(ax), distinct_levels(curves)
    fading = dict(zip(levels, np.linspace(0, 0.65, len(levels)), strict=True))

    def faded(color: str, level: str) -> Any:
        return fading[level] + (1 - fading[level]) * np.array(to_rgb(color))

    for (report, level), own in curves.groupby(["report", "level"], observed=True):
        _points_and_line(ax, own, "disparity", faded(_COLORS[report], level))
    keys = {_sense(report): _COLORS[report] for report in curves["report"].unique()}
    keys |= {literal(level): faded(BLACK, level) for level in levels if len(levels) > 1}
    handles = [
        Line2D([], [], color=color, marker="o", linestyle="", label=name) for name, color in keys.items()
    ]
    handles.append(Line2D([], [], color=GRAY, label="model"))
    ax.legend(handles=handles, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)
    ax.set_xlabel(f"Disparity: visual − audio ({literal(unit)})")
    return ax
