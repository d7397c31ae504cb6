"""``popcode stream``."""

import csv
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from json import dumps
from pathlib import Path
from typing import Annotated, Any

import typer

from .adapting import Adapt, SaveState, channel_lines, check_state_file, warnings_as_notes
from .faults import live_cleaner
from .option_groups import Model
from .output import note, visible


def stream(
    model: Model,
    adapt: Adapt = False,
    save_state: SaveState = None,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each bin.")] = False,
) -> None:
    """Decode standard input to standard output, a line a time bin.

    A line has a number for each neuron. The first may be a header, which matches columns to neurons by
    name. An empty line starts a new run. With --adapt, it learns from each 200 bins how the channels have
    changed, and --save-state is written when the input ends or is interrupted.
    """
    import numpy as np
    import pandas as pd

    from ..decoding.adaptive import AdaptiveDecoder
    from ..decoding.streaming import StatelessStream
    from ..io.csv_output import as_text
    from ..io.lines import read_bins
    from ..io.saved_decoder import SavedDecoder
    from ..io.tables.text import find_encoding

    check_state_file(save_state, adapt, [])
    saved = SavedDecoder(model, adapt)
    if saved.takes_marks:
        raise ValueError(
            f"{model} decodes unsorted spikes, and a line of counts has no marks. Use popcode predict, or "
            "stream() in Python."
        )
    decoder, n_neurons = saved.decoder, saved.decoder.n_features_in_
    start = getattr(decoder, "stream", partial(StatelessStream, decoder))
    if isinstance(decoder, AdaptiveDecoder):
        start = partial(decoder.stream, adapt=False)
    start().step(np.zeros(n_neurons))  # loads the compiled code, so that the first real bin is not late
    live, clean = decoder.stream() if adapt else start(), live_cleaner(decoder, saved.labels)
    classes = pd.DataFrame({"label": getattr(decoder, "classes_", [])})
    shown = dict(zip(classes["label"], as_text(classes)["label"], strict=True))
    if sys.stdout.isatty():
        shown = {label: visible(str(text)) for label, text in shown.items()}
    writer = csv.writer(sys.stdout, lineterminator="\n")
    if isinstance(sys.stdin, io.TextIOWrapper) and isinstance(sys.stdin.buffer, io.BufferedReader):
        sys.stdin.reconfigure(encoding=find_encoding(sys.stdin.buffer.peek()), errors="replace", newline=None)
    with warnings_as_notes([]), _ending(saved, adapt, save_state):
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


@contextmanager
def _ending(saved: Any, adapt: bool, state: Path | None) -> Iterator[None]:
    """However the input ends, say what was learned from it, and keep that."""
    try:
        yield
    finally:
        if state:
            saved.save(state)
        if adapt:
            note("\n".join(channel_lines(saved.decoder, saved.labels)))
