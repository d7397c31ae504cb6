"""``popcode replay``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .account import left_out_lines, reading_of, tell
from .faults import without_lost_tracking
from .option_groups import File, Reading, option, with_options
from .options import Jobs, Json, Scheduler, Seed, cluster
from .output import print_json, print_table
from .overwrite import Overwrite
from .recipe import Recipe

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from ..io.selection import Selection
    from ..recordings.recording import Recording
    from ..recordings.samples import Samples

Span = tuple[float, float] | None

_READING = {"target", "period", "where", "neurons", "activity", "sheet", "decimal", "bin_width"}
_READING |= {"intervals", "trials", "behavior", "time_unit", "sample_rate"}
_PRINTED = ["start", "p_value", "evidence", "correlation", "route", "direction", "order", "speed"]


@with_options("reading", Reading, only=_READING)
@with_options("recipe", Recipe, only={"track", "spacing", "robust"})
def replay(
    file: File,
    reading: Reading,
    recipe: Recipe,
    events: Annotated[
        str | None,
        option("TABLE", "Your own events: a file with start and stop, or the name of an interval table."),
    ] = None,
    run: Annotated[Span, option("START STOP", "Fit on the behavior in these seconds alone.")] = None,
    rest: Annotated[Span, option("START STOP", "Take the events in these seconds alone.")] = None,
    threshold: Annotated[float, typer.Option(min=0, help="The sds by which a burst's rate must peak.")] = 3.0,
    shuffles: Annotated[int, typer.Option(min=0, help="Shuffles of each kind.")] = 1000,
    statistic: Annotated[
        str, option("NAME", "The score to test: evidence (the default), correlation or line_score.")
    ] = "evidence",
    event_bin: Annotated[float, typer.Option(metavar="SECONDS", help="The bins within an event.")] = 0.01,
    out: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="Write events.csv and report.html here.")
    ] = Path("popcode-replay"),
    figures: Annotated[int, typer.Option(min=0, help="The most events to draw, by their p-value.")] = 300,
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Find population bursts, and test each one for replay.

    Fields are learned while the animal runs, and bursts are sought in all other time. The target is the
    position, unless --target names another.
    """
    from ..io.report_folder import PAGE, check_report_folder
    from ..plots.report import write_replay_report
    from ..replay import find_bursts, score_events
    from ..replay.session import time_besides
    from ..replay.summary import LEVEL, Summary
    from .fit import fit_to

    if shuffles and 1 / (1 + shuffles) > LEVEL:
        raise ValueError(
            f"With {shuffles} shuffles no event can reach p ≤ {LEVEL}. Give more, or 0 for no test."
        )
    inputs = reading.inputs(
        file, *recipe.files, *([Path(events)] if events and Path(events).exists() else [])
    )
    check_report_folder(out, [PAGE, "events.csv"], inputs, overwrite)
    selection = reading.selection()
    recording, samples = _read(file, selection)
    spikes = recording.spikes
    spans = None if events is None else _own_events(events, recording, rest, samples.notes)
    recipe.kind = "continuous"
    samples = _training_rows(recording, without_lost_tracking(samples, recipe), selection, run, rest, spans)
    if recipe.track is None and len(samples.target) == 2 and not (any(samples.periods) or samples.states):
        recipe.track = "arena"  # so that no path goes through a wall
    decoder = recipe.build(samples)
    lines = reading_of(samples, "continuous")
    tell([*lines, *left_out_lines(samples.left_out)], json)

    if spans is None:
        searched = time_besides(
            samples, spikes.recorded_intervals() if rest is None else _as_spans("--rest", rest)
        )
        spans = find_bursts(spikes, *searched.T, threshold=threshold)[["start", "stop"]].to_numpy()
        if not len(spans):
            raise ValueError("Found no burst. Lower --threshold, or give your own events (--events).")
        lines.append(f"Found {len(spans):,} bursts in the time without behavior to fit on.")
        tell(lines[-1:], json)
    fit_to(decoder, samples)
    settings: dict[str, Any] = {"n_shuffles": shuffles, "statistic": statistic, "random_state": seed}
    with cluster(scheduler):
        table = score_events(
            decoder, spikes, *spans.T, bin_width=event_bin, n_jobs=-1 if scheduler else jobs, **settings
        )
    given = {
        "event bin": event_bin,
        "events": events or f"bursts over {threshold:g} sd",
        "track": recipe.track,
        "run": run,
        "rest": rest,
    }
    page = write_replay_report(
        out,
        table,
        decoder,
        spikes,
        bin_width=event_bin,
        max_figures=figures,
        positions=samples.y,
        title=file.resolve().name,
        label=samples.target,
        notes=[*lines, *left_out_lines(samples.left_out)],
        settings=reading.in_words() | settings | {name: value for name, value in given.items() if value},
        inputs=inputs,
        overwrite=overwrite,
    )

    summary = Summary.of(table)
    if json:
        facts = {"n_neurons": len(spikes), "report": page, "table": out / "events.csv", "notes": lines}
        counts = {name: getattr(summary, name) for name in ("n_events", "n_significant", "median_speed")}
        print_json(
            counts | facts | {"events": table.astype(object).where(table.notna(), None).to_dict("records")}
        )
    else:
        _print_best(table)
    tell([summary.verdict, f"Wrote {page} and {out / 'events.csv'}."], json)


def _read(file: Path, selection: "Selection") -> tuple["Recording", "Samples"]:
    """The chosen units, and their counts beside the target."""
    from ..io.contents import read_contents
    from ..io.to_samples.from_recording import series_in_recording
    from ..recordings.recording import Recording

    recording = read_contents(file, selection, wants_recording=True)
    assert isinstance(recording, Recording)
    return series_in_recording(recording, selection)


def _own_events(source: str, recording: "Recording", rest: Span, notes: list[str]) -> "np.ndarray":
    from ..io.tables import read_table
    from ..recordings.windows import are_within
    from ..replay.session import listed_events

    is_file = Path(source).exists() or Path(source).suffix or not recording.intervals
    spans = listed_events(read_table(source) if is_file else recording.table(source), notes)
    if rest is not None:
        spans = spans[are_within(spans[:, 0], spans[:, 1], _as_spans("--rest", rest))]
        if not len(spans):
            raise ValueError(f"None of the events in {source} lies within --rest.")
    return spans


def _training_rows(
    recording: "Recording",
    samples: "Samples",
    selection: "Selection",
    run: Span,
    rest: Span,
    events: "np.ndarray | None",
) -> "Samples":
    """The rows in --run that touch no event. Unless --where chooses, a position's are those of running."""
    import numpy as np

    from ..recordings.windows import subtract
    from ..replay.session import rows_within, running_rows

    allowed = _as_spans("--run", run or (-np.inf, np.inf))
    for spans in events, rest and _as_spans("--rest", rest):
        allowed = allowed if spans is None else subtract(allowed, spans)
    samples = rows_within(samples, allowed)
    if selection.conditions or all(samples.periods):
        return samples
    return running_rows(recording, samples, list(selection.target or ()))


def _as_spans(name: str, span: tuple[float, float]) -> "np.ndarray":
    import numpy as np

    if not span[0] < span[1]:
        raise ValueError(f"{name} must be a start and a later stop, but got {span[0]:g} and {span[1]:g}.")
    return np.array([span])


def _print_best(table: "pd.DataFrame") -> None:
    best = table.sort_values(["p_value", "evidence"], ascending=[True, False]).head(10)
    best = best[_PRINTED].dropna(axis=1, how="all").assign(start=best["start"].map("{:.3f}".format))
    header = [name.replace("_", " ") for name in ("event", *best.columns)]
    print_table(header, best.astype(object).where(best.notna(), "").itertuples(), "\nThe clearest events")
