"""``popcode simulate``."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Json, Seed
from .output import print_json


def simulate(
    out: Annotated[Path, typer.Option(help="The file to write: .npz, .h5, .csv, .tsv or .parquet.")],
    kind: Annotated[
        str,
        typer.Argument(
            help="Trials: left-right, direction or audiovisual. Time bins: heading, track or arena."
        ),
    ] = "left-right",
    samples: Annotated[int, typer.Option(help="Trials or time bins.")] = 1000,
    neurons: Annotated[int, typer.Option(help="The size of the population.")] = 40,
    duration: Annotated[float, typer.Option(help="The seconds in each sample.")] = 0.2,
    noise: Annotated[
        str, typer.Option(help="poisson, negative_binomial, gaussian or correlated.")
    ] = "poisson",
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Write a simulated recording for the other commands to read."""
    import zipfile

    import numpy as np

    from ..core.checks import check_option
    from ..datasets import simulated
    from ..io.atomic import atomic_hdf5, atomic_write
    from ..io.outputs import SIMULATION
    from ..io.tables import write_table

    suffix = check_option(
        "The suffix of --out", out.suffix, (".npz", ".h5", ".hdf5", ".csv", ".tsv", ".parquet")
    )
    data = simulated.simulate(
        kind, n_samples=samples, n_neurons=neurons, duration=duration, noise=noise, random_state=seed
    )
    arrays, targets = data.to_arrays(), ["y"]
    if suffix == ".npz":
        with atomic_write(out) as temporary:
            np.savez_compressed(temporary, **arrays)
            with zipfile.ZipFile(temporary, "a") as archive:
                archive.comment = SIMULATION.encode()
    elif suffix in (".h5", ".hdf5"):
        with atomic_hdf5(out) as file:
            file.attrs["format"] = SIMULATION
            file.update(arrays | {"y": data.y.astype(bytes) if data.space is None else data.y})
    else:
        write_table(data.to_frame(), out)
        targets = list(data.targets)

    period = arrays.get("period")
    if json:
        facts = {"file": out, "kind": kind, "n_samples": samples, "n_neurons": neurons}
        print_json(facts | {"targets": targets, "duration": duration, "period": period})
    else:
        angle = f", with a period of {period:g}" if period else ""
        print(f"Wrote {out}: {samples:,} samples of {duration:g} s × {neurons:,} neurons.")
        print(f"Target: {' and '.join(targets)}{angle}.")
