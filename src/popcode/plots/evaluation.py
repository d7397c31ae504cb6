"""Figures for the results of `popcode.evaluation`."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from .. import evaluation
from ..core.checks import check_count, check_option
from .style import (
    BLACK,
    BLUE,
    GRAY,
    RED,
    REFERENCE_LINE,
    draws,
    get_axes,
    label_categories,
    label_time,
    legend_above,
    literal,
    plot_path,
)

SCORE_LABELS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "log_loss": "Log loss (nats)",
    "calibration_error": "Calibration error",
    "r2": "R²",
    "median_error": "Median error",
    "median_prediction_error": "Median prediction error",
    "rms_error": "RMS error",
    "coverage_90": "Coverage of the 90% region",
}
_MOST_NUMBERED_CLASSES = 12


@draws(evaluation.CrossValidation, "cross_validate")
def plot_score(
    result: evaluation.CrossValidation, score: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a cross-validated score with its 95% interval against chance; by default accuracy or R²."""
    row = (
        result.scores.iloc[0]
        if score is None
        else result.scores.loc[check_option("score", score, list(result.scores.index))]
    )
    ax = get_axes(ax)
    ax.plot([row["low"], row["high"]], [0, 0], color=BLUE, label="95% interval")
    ax.plot(row["value"], 0, "o", color=BLUE)
    if np.isfinite(row["chance"]):
        ax.axvline(row["chance"], label="Chance", **REFERENCE_LINE)
    ax.set(xlabel=SCORE_LABELS[str(row.name)], yticks=[])
    ax.spines["left"].set_visible(False)
    legend_above(ax)
    return ax


@draws(evaluation.CrossValidation, "cross_validate")
def plot_confusion(result: evaluation.CrossValidation, *, ax: Axes | None = None) -> Axes:
    """Draw the share of each true class that went to each class, with the counts written in."""
    counts = result.confusion.to_numpy()
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    ax = get_axes(ax)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Share of the true class")
    if len(counts) <= _MOST_NUMBERED_CLASSES:
        size = "medium" if len(counts) < 8 else "x-small"
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.55 else BLACK
            ax.text(column, row, counts[row, column], color=color, size=size, ha="center", va="center")
    label_categories(ax.xaxis, result.confusion.columns)
    label_categories(ax.yaxis, result.confusion.index)
    ax.set(xlabel="Decoded", ylabel="True")
    ax.spines[:].set_visible(True)
    return ax


@draws(evaluation.CrossValidation, "cross_validate")
def plot_calibration(result: evaluation.CrossValidation, *, ax: Axes | None = None) -> Axes:
    """Draw a reliability diagram, or coverage against the stated level. Below the line is too sure."""
    table = result.calibration
    ax = get_axes(ax)
    ax.axline((0, 0), (1, 1), label="Calibrated", **REFERENCE_LINE)
    ax.vlines(table["stated"], table["low"], table["high"], color=BLUE, alpha=0.5, label="95% interval")
    if result.kind == "classes":
        areas = 8 + 80 * table["n_samples"] / table["n_samples"].max()
        ax.scatter(table["stated"], table["observed"], areas, color=BLUE, zorder=3, clip_on=False)
        ax.set(xlabel="Probability given to the decoded class", ylabel="Share correct")
    else:
        ax.plot(table["stated"], table["observed"], "o-", color=BLUE, markersize=4, clip_on=False)
        ax.set(xlabel="Stated level of the region", ylabel="Share that holds the truth")
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02), aspect="equal")
    ax.legend(loc="upper left")
    return ax


@draws(evaluation.CrossValidation, "cross_validate")
def plot_estimates(
    result: evaluation.CrossValidation, *, axis: int = 0, label: str = "target", ax: Axes | None = None
) -> Axes:
    """Draw held-out estimates against the truth, for one ``axis`` whose name and unit are ``label``."""
    true, decoded, _ = _one_axis(result, axis)
    ax = get_axes(ax)
    opacity = float(np.clip(20 / np.sqrt(len(true)), 0.05, 0.7))
    ax.plot(true, decoded, ".", color=BLUE, markersize=4, markeredgewidth=0, alpha=opacity, rasterized=True)
    ends = [min(true.min(), np.nanmin(decoded)), max(true.max(), np.nanmax(decoded))]
    ax.plot(ends, ends, **REFERENCE_LINE)
    ax.set(xlabel=f"True {literal(label)}", ylabel=f"Decoded {literal(label)}", box_aspect=1)
    return ax


@draws(evaluation.CrossValidation, "cross_validate")
def plot_trace(
    result: evaluation.CrossValidation,
    *,
    rows: slice = slice(0, 300),
    axis: int = 0,
    duration: float | None = None,
    label: str = "Target",
    ax: Axes | None = None,
) -> Axes:
    """Draw the true and the held-out decoded path through time, with ± 1 sd where there is one.

    Parameters
    ----------
    result : CrossValidation
    rows : slice
        The stretch of the tested rows to show.
    axis : int
        The dimension of the target to show.
    duration : float, optional
        The seconds in a row. Without it, time is counted in bins.
    label : str
        The target's name and unit, such as ``"Position (cm)"``.
    ax : Axes, optional
    """
    true, decoded, sd = (values[rows] for values in _one_axis(result, axis))
    bins = result.predictions.index.to_numpy()[rows]
    ax = get_axes(ax)
    step = label_time(ax, duration)
    times = bins * step
    plot_path(ax, bins, step, true, result.periods[axis], color=BLACK, label="True", zorder=3)
    ax.plot(times, decoded, ".", color=RED, markersize=3, label="Decoded")
    if np.isfinite(sd).any():
        ax.set_ylim(ax.get_ylim())
        ax.vlines(times, decoded - sd, decoded + sd, color=RED, alpha=0.25, linewidth=1, label="± 1 sd")
    ax.set_ylabel(literal(label))
    ax.margins(x=0.01)
    legend_above(ax)
    return ax


@draws(evaluation.PermutationTest, "permutation_test")
def plot_null(test: evaluation.PermutationTest, *, ax: Axes | None = None) -> Axes:
    """Draw a permutation test's null distribution and the real score, or say why there is none."""
    ax = get_axes(ax)
    if test.reason:
        ax.text(0.5, 0.5, textwrap.fill(test.reason, 45), size="small", ha="center", va="center")
        ax.set_axis_off()
        return ax
    _histogram(ax, test.null, color=GRAY, label="Permuted")
    ax.axvline(test.statistic, color=RED, label=f"Real, p = {test.p_value:.2g}")
    label = SCORE_LABELS[test.scoring] + " of the linear stand-in" * test.used_stand_in
    ax.set(xlabel=label, ylabel="Permutations")
    ax.legend()
    return ax


@draws(evaluation.ResampledScores, "decode_pseudo_population")
def plot_draws(result: evaluation.ResampledScores, *, ax: Axes | None = None) -> Axes:
    """Draw the scores of a pseudo-population's draws against chance."""
    ax = get_axes(ax)
    _histogram(ax, result.scores, color=BLUE)
    ax.axvline(result.chance, label="Chance", **REFERENCE_LINE)
    ax.set(xlabel=SCORE_LABELS[result.scoring], ylabel="Draws")
    ax.legend()
    return ax


@draws(evaluation.NeuronDropping, "neuron_dropping")
def plot_dropping(
    result: evaluation.NeuronDropping, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the mean score ± 1 sd over subsets against their size. Call it again to compare decoders."""
    ax = get_axes(ax)
    band = result.mean - result.sd, result.mean + result.sd
    draw_scores(ax, result.sizes, result.mean, band, result, label or "Mean ± sd", marker="o", markersize=4)
    ax.set(xscale="log", xlabel="Neurons", xticks=result.sizes)
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_locator=NullLocator())
    return ax


def _one_axis(result: evaluation.CrossValidation, axis: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """True values, estimates and sds. On a circle, estimates are put in the truth's own range."""
    if check_count("axis", axis, 0) >= len(result.periods):
        raise ValueError(
            f"There is no axis {axis}: this result has {len(result.periods)} continuous dimensions."
        )
    suffix = f"_{axis}" if len(result.periods) > 1 else ""
    true, decoded, sd = (
        result.predictions.reindex(columns=[name + suffix for name in ("true", "predicted", "sd")])
        .to_numpy()
        .T
    )
    if period := result.periods[axis]:
        low = (true.min() + true.max() - period) / 2 if np.ptp(true) <= period else 0
        true, decoded = (true - low) % period + low, (decoded - low) % period + low
    return true, decoded, sd


def draw_scores(
    ax: Axes,
    x: np.ndarray,
    y: np.ndarray,
    band: tuple[np.ndarray, np.ndarray],
    result: evaluation.NeuronDropping | evaluation.TimeCourse,
    label: str,
    **style: object,
) -> None:
    if not ax.lines and np.isfinite(result.chance):
        ax.axhline(result.chance, label="Chance", **REFERENCE_LINE)
    (line,) = ax.plot(x, y, label=literal(label), **style)  # type: ignore[arg-type]
    ax.fill_between(x, *band, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.set(ylabel=SCORE_LABELS[result.scoring])
    ax.legend()


def _histogram(ax: Axes, scores: np.ndarray, **style: object) -> None:
    """Accuracies come in steps, so each bar spans a whole number of them."""
    gaps = np.diff(np.unique(scores.round(9)))
    step = gaps.min() if gaps.size else 0.01
    width = step * np.ceil(max(np.ptp(scores) / step, 1) / 25)
    ax.hist(scores, np.arange(scores.min() - step / 2, scores.max() + width, width), **style)  # type: ignore[arg-type]
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
