"""``popcode predict``."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer

from .account import reading_of, tell
from .adapting import Adapt, SaveState, channel_lines, check_state_file, warnings_as_notes
from .faults import bad_channels
from .option_groups import File, Model, Reading, with_options
from .options import Json, Scheduler, cluster
from .output import print_json


@with_options("reading", Reading, only={field.name for field in fields(Reading)} - {"target", "period"})
def predict(
    model: Model,
    file: File,
    out: Annotated[
        Path, typer.Option(metavar="RESULT", help="An .h5, .csv, .tsv or .parquet file to write.")
    ],
    reading: Reading,
    adapt: Adapt = False,
    save_state: SaveState = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Apply a saved decoder to a file, read as the fit's was.

    With --adapt, the decoder first learns from all of the file's activity how its channels have changed.
    """
    from ..core.activity import as_activity
    from ..io.atomic import check_output
    from ..io.outputs import check_replaceable
    from ..io.predictions import write_predictions
    from ..io.saved_decoder import SavedDecoder

    inputs = reading.inputs(model, file)
    check_output(out, inputs)
    check_replaceable(out)
    check_state_file(save_state, adapt, [out, *reading.inputs(file)])
    saved = SavedDecoder(model, adapt)
    samples = saved.read(file, reading.selection())
    faults, notes = bad_channels(saved.decoder, samples)
    lines = reading_of(samples) + notes
    tell(lines, json)
    with warnings_as_notes(lines), cluster(scheduler):
        if adapt:
            saved.decoder.adapt(as_activity(samples.X)[0], samples.groups, samples.duration)
            tell(found := channel_lines(saved.decoder, saved.labels), json)
            lines += found
        write_predictions(saved.decoder, samples, out, inputs, n_jobs=-1 if scheduler else 1, faults=faults)
    if save_state:
        saved.save(save_state)
    if json:
        print_json(
            {"result": out, "n_samples": samples.X.shape[0], "n_neurons": samples.X.shape[1], "notes": lines}
        )
    else:
        print(f"Wrote {out}.")
