"""Options that several commands take."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

Folds = Annotated[int, typer.Option("--folds", min=2, help="Folds of the cross-validation.")]
Refit = Annotated[
    bool,
    typer.Option("--refit", help="Refit the decoder for each permutation, in place of a linear stand-in."),
]
ReportFolder = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", file_okay=False, help="Write report.html, with its figures and tables, here."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The seed of everything random.")]
Jobs = Annotated[int, typer.Option("--jobs", help="Processes to work in; -1 is one for each core.")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")
]


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send joblib's jobs and Dask arrays' chunks to the scheduler at ``address``, if there is one."""
    if address is None:
        yield
        return
    import joblib

    from ..core.checks import require

    with require("distributed", "cluster").Client(address, timeout=10), joblib.parallel_config("dask"):
        yield
