"""Figures of the closed loop."""

import os
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from PIL import Image
from scipy.spatial.transform import Rotation

from ..core.checks import check_count, check_number, check_option
from ..io.atomic import atomic_write
from ..prosthetics.session import Session
from .style import BLUE, COLORS, GRAY, GREEN, draws, get_axes, literal

LABELS = {
    "bin_width": "Bin width (s)",
    "n_neurons": "Neurons",
    "gain": "Gain",
    "smoothing": "Smoothing (s)",
    "success_rate": "Success rate",
    "false_click_rate": "False clicks a trial",
    "time_to_target": "Time to target (s)",
    "dial_in_time": "Dial-in time (s)",
    "path_efficiency": "Path efficiency",
    "throughput": "Throughput (bits/s)",
}
FRAMES_PER_SECOND = 20
OBLIQUE = Rotation.from_euler("zx", [-25, -70], degrees=True).as_matrix()[:2].T  # z is up, and y runs away


@draws(Session, "ClosedLoop.run")
def plot_paths(session: Session, *, n_trials: int = 24, ax: Axes | None = None) -> Axes:
    """Draw the cursor's paths to the first ``n_trials`` targets off the center. A failure is dotted.

    Paths in 3-D are seen from above and aside.
    """
    ax, view = get_axes(ax), _view(session)
    axes = [f"target_{axis}" for axis in "xyz"[: session.task.dims]]
    trials = session.trials[session.trials[axes].any(axis=1)].head(check_count("n_trials", n_trials))
    for k, (target, reaches) in enumerate(trials.groupby(axes)):
        color = COLORS[k % 7]  # the eighth, yellow, is too faint for thin lines
        ax.add_patch(Circle(target @ view, session.task.radius, color=color, alpha=0.25, linewidth=0))
        for trial, success in reaches["success"].items():
            ax.plot(*(session.path(trial) @ view).T, "-" if success else ":", color=color, linewidth=0.9)
    return _frame(ax, session)


@draws(pd.DataFrame, "prosthetics.sweep")
def plot_sweep(table: pd.DataFrame, x: str, y: str = "throughput", *, ax: Axes | None = None) -> Axes:
    """Draw one measure ``y`` of a `sweep` against the setting ``x``, a line for each decoder.

    Rows at the same ``x``, such as repeats, are dots, and the line joins their means.
    """
    ax = get_axes(ax)
    labels = LABELS[check_option("x", x, LABELS)], LABELS[check_option("y", y, LABELS)]
    for name, rows in table.groupby("decoder", sort=False):
        (line,) = ax.plot(rows.groupby(x)[y].mean(), "o-", markersize=4, label=literal(name))
        ax.plot(rows[x], rows[y], ".", color=line.get_color(), alpha=0.35)
    if (table[x] > 0).all():
        ax.set_xscale("log")
        ax.minorticks_off()
        if table[x].nunique() <= 12:
            ax.set_xticks(table[x].unique(), [f"{value:.3g}" for value in table[x].unique()])
    ax.set(xlabel=labels[0], ylabel=labels[1], ylim=(0, None))
    ax.legend()
    return ax


@draws(pd.DataFrame, "ChoiceTask.run")
def plot_speed_accuracy(trials: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw accuracy against decision time for each threshold of `ChoiceTask.run`."""
    ax = get_axes(ax)
    means = trials.groupby("threshold")[["time", "correct"]].mean()
    ax.plot(means["time"], means["correct"], "o-")
    for threshold, time, correct in means.itertuples():
        ax.annotate(f"{threshold:g}", (time, correct), (4, -11), textcoords="offset points", fontsize="small")
    ax.margins(0.1)
    ax.set(xlabel="Decision time (s)", ylabel="Accuracy", title="Each point is a threshold on the posterior")
    return ax


@draws(Mapping, "prosthetics.compare")
def plot_comparison(sessions: Mapping[str, Session]) -> np.ndarray:
    """Draw `plot_paths` for each session of `compare` in a new figure, and return its row of axes."""
    from matplotlib import pyplot

    axes = _panels(pyplot.figure(), sessions)
    for ax, (name, session) in zip(axes, sessions.items(), strict=True):
        figures = session.summary()
        time = f" in {figures['time_to_target']:.2f} s" if figures["success_rate"] else ""
        plot_paths(session, ax=ax).set_title(
            f"{literal(name)}\n{figures['success_rate']:.0%} of targets{time}"
        )
        ax.label_outer()
    return axes


@draws(Mapping, "prosthetics.compare")
def animate_cursor(sessions: Mapping[str, Session], path: str | os.PathLike, *, seconds: float = 8.0) -> None:
    """Write a GIF of the first ``seconds`` (at most 60) of some sessions, side by side in real time."""
    longest = max(len(session.position) * session.step for session in sessions.values())
    end = min(check_number("seconds", seconds, 0, 60, above=True), longest)
    canvas, scenes = FigureCanvasAgg(Figure(dpi=80)), []
    for ax, (name, session) in zip(_panels(canvas.figure, sessions), sessions.items(), strict=True):
        target = ax.add_patch(Circle((0, 0), session.task.radius, alpha=0.5, linewidth=0, animated=True))
        (trail,) = ax.plot([], [], "-o", color=BLUE, linewidth=1, markevery=[-1], animated=True)
        _frame(ax, session).set_title(literal(name))
        ax.label_outer()
        scenes.append((ax, session, target, trail))
    canvas.draw()
    background, frames = canvas.copy_from_bbox(canvas.figure.bbox), []
    for time in np.arange(0, end, 1 / FRAMES_PER_SECOND):
        canvas.restore_region(background)
        for ax, session, target, trail in scenes:
            now = min(round(time / session.step), len(session.position) - 1)
            inside = np.linalg.norm(session.position[now] - session.target[now]) <= session.task.radius
            target.set(center=session.target[now] @ _view(session), color=GREEN if inside else GRAY)
            trail.set_data(
                *(session.position[max(now - round(0.5 / session.step), 0) : now + 1] @ _view(session)).T
            )
            ax.draw_artist(target)
            ax.draw_artist(trail)
        frames.append(
            Image.fromarray(np.asarray(canvas.buffer_rgba()))
            .convert("RGB")
            .quantize(64, Image.Quantize.FASTOCTREE)
        )
    with atomic_write(path) as temporary:
        frames[0].save(
            temporary,
            "GIF",
            save_all=True,
            append_images=frames[1:],
            duration=1000 / FRAMES_PER_SECOND,
            loop=0,
        )


def _panels(figure: Figure, sessions: Mapping[str, Session]) -> np.ndarray:
    figure.set_size_inches(0.5 + 2.6 * len(sessions), 3.4)
    return figure.subplots(1, len(sessions), squeeze=False)[0]


def _view(session: Session) -> np.ndarray:
    """From the cursor's axes to the page's, (dims, 2)."""
    return np.eye(2) if session.task.dims == 2 else OBLIQUE


def _frame(ax: Axes, session: Session) -> Axes:
    edge = 1.25 * session.task.distance + session.task.radius
    ax.set(xlim=(-edge, edge), ylim=(-edge, edge), aspect="equal", xlabel="x (cm)", ylabel="y (cm)")
    if session.task.dims == 3:
        ax.set(xlabel="cm", ylabel="cm")
        for name, end in zip("xyz", 0.9 * edge * OBLIQUE, strict=True):
            ax.annotate(
                name,
                (0, 0),
                end,
                color=GRAY,
                ha="center",
                va="center",
                zorder=0,
                arrowprops={"arrowstyle": "-", "color": GRAY, "linewidth": 0.5},
            )
    return ax
