"""``popcode fit``."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .account import left_out_lines, reading_of, tell, unstable_lines
from .faults import notes_on, without_lost_tracking
from .option_groups import File, Reading, with_options
from .options import Json, Scheduler, cluster
from .output import print_json
from .recipe import Recipe

if TYPE_CHECKING:
    from ..recordings.samples import Samples


@with_options("reading", Reading)
@with_options("recipe", Recipe)
def fit(
    file: File,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The HDF5 file to save the decoder in.")],
    reading: Reading,
    recipe: Recipe,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Train a decoder on all of a file, and save it."""
    from ..core.activity import block_rows
    from ..core.checks import require
    from ..io.atomic import check_output
    from ..io.disk_array import DiskArray
    from ..io.outputs import check_replaceable
    from ..io.samples import select_samples
    from ..io.saved_decoder import save_fitted

    inputs, selection = reading.inputs(file, *recipe.files), reading.selection()
    check_output(out, inputs)
    check_replaceable(out)
    samples = without_lost_tracking(select_samples(file, selection), recipe)
    decoder, kind = recipe.build(samples), recipe.kind_of(samples)
    on_disk = isinstance(samples.X, DiskArray)
    lines = reading_of(samples, kind) + left_out_lines(samples.left_out)
    if not on_disk:
        lines += unstable_lines(samples.unstable_units())
    if scheduler and not on_disk:
        lines.append("The activity is already in memory here, so it is not sent to the cluster.")
    tell(lines, json)

    with cluster(scheduler):
        if scheduler and on_disk:
            chunks = block_rows(samples.X.shape[1]), -1
            samples = replace(
                samples, X=require("dask.array", "cluster").from_array(samples.X, chunks, name=False)
            )
        fit_to(decoder, samples)
    tell(found := notes_on(decoder.left_out_, samples), json)
    lines += found
    save_fitted(decoder, samples, selection, out, inputs)
    if json:
        sizes = dict(zip(("n_samples", "n_neurons"), samples.X.shape, strict=True))
        print_json({"model": out, "decoder": type(decoder).__name__, "kind": kind, **sizes, "notes": lines})
    else:
        print(f"Saved a {type(decoder).__name__} in {out}.")


def fit_to(decoder: Any, samples: "Samples") -> Any:
    """Fit a decoder with those of the samples' groups and durations that it takes."""
    from rich.console import Console

    from ..core.signatures import accepted

    metadata = {name: getattr(samples, name) for name in accepted(decoder, "fit", ["groups", "duration"])}
    with Console(stderr=True).status("Fitting") if sys.stderr.isatty() else nullcontext():
        return decoder.fit(samples.X, samples.y, **metadata)
