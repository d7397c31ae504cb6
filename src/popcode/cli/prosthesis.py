"""``popcode prosthesis``: decoders compared in the closed loop."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from .options import Jobs, Json, Scheduler, Seed, cluster
from .output import note, print_json, print_table

COLUMNS = {
    "gain": "gain",
    "smoothing": "smoothing (s)",
    "success_rate": "success",
    "false_click_rate": "false clicks",
    "time_to_target": "time (s)",
    "dial_in_time": "dial-in (s)",
    "path_efficiency": "efficiency",
    "throughput": "bits/s",
    "throughput_se": "± se",
}


class TaskName(StrEnum):
    center_out = "center-out"
    random = "random"


def prosthesis(
    neurons: Annotated[int, typer.Option(min=1, max=4096, help="Simulated channels.")] = 192,
    trials: Annotated[int, typer.Option(min=1, max=10_000, help="Test trials for each decoder.")] = 64,
    decoder: Annotated[
        list[str] | None,
        typer.Option(
            help="population_vector, linear, kalman, movement or bayesian; repeat it. By default, all."
        ),
    ] = None,
    task: Annotated[TaskName, typer.Option(help="Where targets appear.")] = TaskName.center_out,
    dims: Annotated[int, typer.Option(min=2, max=3, help="2 for a screen, or 3 to reach in space.")] = 2,
    click: Annotated[
        bool, typer.Option("--click", help="A decoded click selects, in place of a hold.")
    ] = False,
    bin_width: Annotated[float, typer.Option(help="Seconds of spikes for each output.")] = 0.02,
    delay: Annotated[float, typer.Option(help="Seconds by which the user sees the screen late.")] = 0.2,
    reaim: Annotated[bool, typer.Option("--reaim", help="The user learns to aim against a bias.")] = False,
    refit: Annotated[bool, typer.Option("--refit", help="Retrain on intention before the test.")] = False,
    learn_every: Annotated[
        int | None,
        typer.Option(min=1, metavar="TRIALS", help="Decoders learn from the targets during the test."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            file_okay=False,
            help="Where paths.png and trials.csv go: by default popcode-prosthesis, or nowhere with --json.",
        ),
    ] = None,
    gif: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an animation of the cursor.")
    ] = None,
    as_json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Compare decoders in a simulated closed loop.

    Each is tested at its own best gain and smoothing.
    """
    import pandas as pd

    from .. import prosthetics
    from ..core.checks import check_option
    from ..io.atomic import check_output

    known = prosthetics.standard_decoders()
    decoders = {check_option("--decoder", name, known): known[name] for name in decoder or known}
    if gif and gif.suffix.lower() != ".gif":
        raise ValueError(f"--gif must name a file that ends in .gif, but got {gif}.")
    out = out or (None if as_json else Path("popcode-prosthesis"))
    if gif:
        check_output(gif)
    reaching = (prosthetics.RandomTargets if task is TaskName.random else prosthetics.CenterOut)(
        dims=dims, click=click
    )
    loop = prosthetics.ClosedLoop(
        prosthetics.VelocityTuning.random(neurons, dims=reaching.n_outputs, random_state=seed),
        task=reaching,
        user=prosthetics.User(delay=delay, reaim=reaim),
        bin_width=bin_width,
    )
    with cluster(scheduler):
        sessions = prosthetics.compare(
            decoders,
            loop,
            n_trials=trials,
            refit=refit,
            learn_every=learn_every,
            n_jobs=-1 if scheduler else jobs,
            random_state=seed,
        )

    results = {name: {"gain": s.gain, "smoothing": s.smoothing} | s.summary() for name, s in sessions.items()}
    if as_json:
        print_json({"n_neurons": neurons, "n_trials": trials, "task": task.value, "decoders": results})
    else:
        columns = {key: title for key, title in COLUMNS.items() if click or key != "false_click_rate"}
        rows = [[name, *(f"{figures[key]:.2f}" for key in columns)] for name, figures in results.items()]
        print_table(["decoder", *columns.values()], rows, f"{neurons} neurons, {trials} {task.value} trials")
    if out:
        from ..io.tables import write_table
        from ..plots.prosthesis import plot_comparison
        from ..plots.style import save_figure

        save_figure(plot_comparison(sessions), out / "paths.png")
        table = pd.concat({name: session.trials for name, session in sessions.items()}, names=["decoder"])
        write_table(table.reset_index(), out / "trials.csv")
        note(f"Wrote {out / 'paths.png'} and {out / 'trials.csv'}")
    if gif:
        from ..plots.prosthesis import animate_cursor

        animate_cursor(sessions, gif)
        note(f"Wrote {gif}")
