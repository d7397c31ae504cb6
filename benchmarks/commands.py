"""The commands as whole processes: their start-up time, and their peak memory on a large file."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from .harness import Comparison, Figure

POPCODE = (sys.executable, "-m", "popcode")
N_NEURONS = 250
BLOCK_ROWS = 100_000  # of float32, so a block is 100 MB


def run(*words: object, env: dict[str, str] | None = None) -> None:
    subprocess.run(list(map(str, words)), check=True, capture_output=True, env=env)


def peak_mib(*arguments: object) -> float:
    """A command's peak resident memory. Linux counts its parent's too, so a small process starts it."""
    starter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = subprocess.check_output([sys.executable, "-c", starter, *POPCODE, *map(os.fspath, arguments)])
    return int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def write_recording(path: Path, n_blocks: int) -> Path:
    """Head direction and the counts of cells that are tuned to it, with one block repeated."""
    rng = np.random.default_rng(0)
    angle = np.cumsum(rng.normal(0, 0.2, BLOCK_ROWS)) % (2 * np.pi)
    counts = rng.poisson(0.3 * np.exp(np.cos(angle[:, None] - np.linspace(0, 2 * np.pi, N_NEURONS))))
    with h5py.File(path, "w") as file:
        file.update({"y": np.tile(angle, n_blocks), "x": np.tile(np.cos(angle), n_blocks), "duration": 0.1})
        X = file.create_dataset("X", (n_blocks * BLOCK_ROWS, N_NEURONS), np.float32)
        for block in range(n_blocks):
            X[block * BLOCK_ROWS : (block + 1) * BLOCK_ROWS] = counts.astype(np.float32)
    return path


def start_up(folder: Path) -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    side = rng.choice(["left", "right"], 200)
    counts = rng.poisson(3 + np.outer(side == "left", rng.random(50)))
    pd.DataFrame(counts).add_prefix("unit_").assign(side=side).to_csv(folder / "small.csv", index=False)
    yield Comparison(
        "popcode decode --json, 200 trials × 50 neurons",
        "import pandas, sklearn",
        partial(run, *POPCODE, "decode", folder / "small.csv", "--target", "side", "--json"),
        partial(run, sys.executable, "-c", "import pandas, sklearn"),
        target=1 / 2.5,
        check=None,
    )
    yield Comparison(
        "popcode --help",
        "import numpy",
        partial(run, *POPCODE, "--help"),
        partial(run, sys.executable, "-c", "import numpy"),
        target=1 / 3,
        check=None,
    )


def memory(folder: Path) -> Iterator[Figure]:
    recipes = {
        "single bins": (angle := ["--noise", "poisson", "--period", str(2 * np.pi)]),
        "one smoothed run": [*angle, "--decoder", "sequence"],
        "a Kalman filter": ["--target", "x", "--decoder", "kalman"],
    }
    for size, n_blocks in [("0.2 GB", 2), ("2 GB", 20)]:
        recording = write_recording(folder / "recording.h5", n_blocks)
        for name, options in recipes.items():
            model = folder / f"{name}.h5"
            predict = "predict", model, recording, "--out", folder / "result.h5"
            if not model.exists():
                run(*POPCODE, "fit", recording, *options, "--out", model)
                run(*POPCODE, *predict)  # compiles, which takes memory
            yield Figure(f"popcode predict, {name}, {size} of HDF5: peak memory", peak_mib(*predict), "MiB")
        peak = peak_mib("fit", recording, *recipes["single bins"], "--out", folder / "refit.h5")
        yield Figure(f"popcode fit, {size} of HDF5: peak memory", peak, "MiB")


def first_run(folder: Path) -> Iterator[Figure]:
    """The time that a command takes with no compiled code at hand, less that of its second run."""
    for words in ("decode", folder / "small.csv", "--target", "side"), ("demo", "--out", folder / "demo"):
        cache, seconds = {"NUMBA_CACHE_DIR": str(folder / f"compiled for {words[0]}")}, []
        for _ in range(2):
            start = time.perf_counter()
            run(*POPCODE, *words, env=os.environ | cache)
            seconds.append(time.perf_counter() - start)
        yield Figure(
            f"popcode {words[0]}: compiling on the first run (target 20)", seconds[0] - seconds[1], "s"
        )


def comparisons() -> Iterator[Comparison | Figure]:
    with tempfile.TemporaryDirectory() as name:
        yield from start_up(Path(name))
        yield from first_run(Path(name))
        yield from memory(Path(name))
