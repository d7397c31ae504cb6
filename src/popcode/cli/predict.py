"""``popcode predict``."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer

from .account import reading_of, tell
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
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Apply a saved decoder to a file, read as the fit's was."""
    from ..io.atomic import check_output
    from ..io.outputs import check_replaceable
    from ..io.predictions import write_predictions
    from ..io.saved_decoder import SavedDecoder

    inputs = reading.inputs(model, file)
    check_output(out, inputs)
    check_replaceable(out)
    saved = SavedDecoder(model)
    samples = saved.read(file, reading.selection())
    faults, notes = bad_channels(saved.decoder, samples)
    lines = reading_of(samples) + notes
    tell(lines, json)
    with cluster(scheduler):
        write_predictions(saved.decoder, samples, out, inputs, n_jobs=-1 if scheduler else 1, faults=faults)
    if json:
        print_json(
            {"result": out, "n_samples": samples.X.shape[0], "n_neurons": samples.X.shape[1], "notes": lines}
        )
    else:
        print(f"Wrote {out}.")
