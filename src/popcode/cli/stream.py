"""``popcode stream``."""

import csv
import io
import sys
from functools import partial
from json import dumps
from typing import Annotated

import typer

from .faults import live_cleaner
from .option_groups import Model
from .output import visible


def stream(
    model: Model,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each bin.")] = False,
) -> None:
    """Decode standard input to standard output, a line a time bin.

    A line has a number for each neuron. The first may be a header, which matches columns to neurons by
    name. An empty line starts a new run.
    """
    import numpy as np
    import pandas as pd

    from ..decoding.streaming import StatelessStream
    from ..io.csv_output import as_text
    from ..io.lines import read_bins
    from ..io.saved_decoder import SavedDecoder
    from ..io.tables.text import find_encoding

    saved = SavedDecoder(model)
    if saved.takes_marks:
        raise ValueError(
            f"{model} decodes unsorted spikes, and a line of counts has no marks. Use popcode predict, or "
            "stream() in Python."
        )
    decoder, n_neurons = saved.decoder, saved.decoder.n_features_in_
    start = getattr(decoder, "stream", partial(StatelessStream, decoder))
    start().step(np.zeros(n_neurons))  # loads the compiled code, so that the first real bin is not late
    live, clean = start(), live_cleaner(decoder, saved.labels)
    classes = pd.DataFrame({"label": getattr(decoder, "classes_", [])})
    shown = dict(zip(classes["label"], as_text(classes)["label"], strict=True))
    if sys.stdout.isatty():
        shown = {label: visible(str(text)) for label, text in shown.items()}
    writer = csv.writer(sys.stdout, lineterminator="\n")
    if isinstance(sys.stdin, io.TextIOWrapper) and isinstance(sys.stdin.buffer, io.BufferedReader):
        sys.stdin.reconfigure(encoding=find_encoding(sys.stdin.buffer.peek()), errors="replace", newline=None)
    for counts in read_bins(sys.stdin, n_neurons, saved.labels):
        if counts is None:
            live.reset()
            continue
        estimate = np.asarray(live.step(clean(counts)))
        if json:
            print(dumps({"prediction": estimate.tolist()}))
        else:
            writer.writerow(shown.get(cell, cell) for cell in estimate.ravel().tolist())
        sys.stdout.flush()
