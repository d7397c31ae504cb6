"""Binning spikes and reading files."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pynapple as nap
import pynwb

import popcode as pc

from .commands import run
from .harness import Comparison, same_numbers

SECONDS = 3600
RELEASE = "583fd59"


def random_trains(n_spikes: int, n_units: int) -> dict[int, np.ndarray]:
    rng = np.random.default_rng(0)
    return {unit: np.sort(rng.uniform(0, SECONDS, n_spikes // n_units)) for unit in range(n_units)}


def same_counts(ours: np.ndarray, theirs: np.ndarray) -> None:
    """Equal but for the few spikes within a nanosecond of an edge, which the peers put on the other side."""
    assert ours.shape == theirs.shape
    assert np.count_nonzero(ours != np.asarray(theirs)) <= 2 + ours.sum() * 1e-6


def count_with_numpy(trains: dict[int, np.ndarray], starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    return np.transpose([train.searchsorted(stops) - train.searchsorted(starts) for train in trains.values()])


def binning(n_spikes: int, n_units: int, target: float | None) -> Iterator[Comparison]:
    trains = random_trains(n_spikes, n_units)
    spikes, session = pc.Spikes(trains), nap.IntervalSet(0, SECONDS)
    group = nap.TsGroup({unit: nap.Ts(train) for unit, train in trains.items()}, session)
    size = f"{n_spikes // 10**6} million spikes of {n_units} units"
    yield Comparison(
        f"Bin {size} in 100 ms",
        "pynapple count",
        lambda: spikes.bin(0.1, 0, SECONDS).to_numpy(),
        lambda: group.count(0.1).values,
        target,
        same_counts,
    )
    for n_trials in (1, 1000) if target is None else (1000,):
        starts = np.sort(np.random.default_rng(1).uniform(0, SECONDS, n_trials))
        yield Comparison(
            f"Count {size} in {'one window' if n_trials == 1 else '1,000 trials'}",
            "NumPy searchsorted",
            partial(spikes.count, starts, starts + 0.5),
            partial(count_with_numpy, trains, starts, starts + 0.5),
            check=same_counts,
        )


def behavior(n_samples: int) -> Comparison:
    times = np.arange(n_samples) / 50 + 0.003
    values = np.sin(times)
    signal, series = pc.recordings.Signal(times, values), nap.Tsd(times, values)
    starts, stops = pc.recordings.time_bins(0, n_samples / 50, 0.1)
    return Comparison(
        f"Average {n_samples:,} samples of behavior in 100 ms",
        "pynapple bin_average",
        lambda: signal.average(starts, stops),
        lambda: series.bin_average(0.1, nap.IntervalSet(0, stops[-1])).values,
    )


def write_nwb(path: Path, n_spikes: int, n_units: int, n_trials: int) -> None:
    file = pynwb.NWBFile("random spikes", "benchmark", datetime(2020, 1, 1, tzinfo=UTC))
    spikes = pc.Spikes(random_trains(n_spikes, n_units))
    times = pynwb.core.VectorData(name="spike_times", description="seconds", data=spikes.spike_times)
    index = pynwb.core.VectorIndex(name="spike_times_index", data=spikes.offsets[1:], target=times)
    file.units = pynwb.misc.Units(name="units", id=spikes.units, columns=[times, index])
    starts = np.linspace(1, SECONDS - 2, n_trials)
    trials = pd.DataFrame({"start_time": starts, "stop_time": starts + 1, "side": np.arange(n_trials) % 2})
    file.trials = pynwb.epoch.TimeIntervals.from_dataframe(trials, "trials")
    with pynwb.NWBHDF5IO(path, "w") as writer:
        writer.write(file)


def nwb(folder: Path, n_spikes: int, n_units: int, target: float | None) -> Iterator[Comparison]:
    write_nwb(path := folder / f"{n_spikes}.nwb", n_spikes, n_units, 1000)

    def with_pynapple() -> np.ndarray:
        file = nap.load_file(path)
        counts = file["units"].count(ep=file["trials"]).values
        file.close()
        return counts

    def with_pynwb() -> np.ndarray:
        with pynwb.NWBHDF5IO(path) as reader:
            file = reader.read()
            trains, trials = dict(enumerate(file.units["spike_times"][:])), file.trials
            return count_with_numpy(trains, trials["start_time"][:], trials["stop_time"][:])

    for peer, count in {"pynapple": with_pynapple, "pynwb and NumPy": with_pynwb}.items():
        yield Comparison(
            f"From an NWB file of {n_units} units and {n_spikes:,} spikes to counts in 1,000 trials",
            peer,
            lambda: pc.io.read_samples(path, "side").X.to_numpy(),
            count,
            target if peer == "pynapple" else None,
            same_counts,
        )


def imaging(n_cells: int) -> Comparison:
    times = np.arange(30 * 600) / 30 + 0.003
    values = np.random.default_rng(0).random((len(times), n_cells), np.float32)
    traces, frame = pc.recordings.Traces(times, values), nap.TsdFrame(times, values)
    starts, stops = pc.recordings.time_bins(0, 600, 0.2)
    return Comparison(
        f"Average ten minutes of {n_cells:,} cells' traces in 200 ms",
        "pynapple bin_average",
        lambda: traces.average(starts, stops),
        lambda: frame.bin_average(0.2, nap.IntervalSet(0, 600)).values,
        check=partial(np.testing.assert_allclose, rtol=1e-5),
    )


def small_job(folder: Path) -> Iterator[Comparison]:
    """Whole commands on a small table, beside the release's, which must be in this repository's history."""
    archive = subprocess.run(
        ["git", "archive", RELEASE, "src"], capture_output=True, cwd=Path(__file__).parents[1]
    )
    if archive.returncode:
        return
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "release", filter="data")
    released = os.environ | {"PYTHONPATH": str(folder / "release" / "src")}
    rng, path = np.random.default_rng(0), folder / "small.csv"
    table = pd.DataFrame(rng.poisson(3, (200, 50))).add_prefix("unit_")
    table.assign(side=rng.choice(["left", "right"], 200)).to_csv(path, index=False)
    for name, *options in (["inspect"], ["decode", "--target", "side"]):
        command = partial(run, sys.executable, "-m", "popcode", name, path, *options)
        work = f"popcode {name}, a CSV table of 200 × 50"
        yield Comparison(work, "popcode 0.1.0", command, partial(command, env=released), 1, check=None)


def phy(folder: Path, n_spikes: int) -> Comparison:
    rng = np.random.default_rng(0)
    folder = folder / f"phy{n_spikes}"
    folder.mkdir()
    np.save(folder / "spike_times.npy", np.sort(rng.integers(0, 30_000 * SECONDS, n_spikes, np.uint64)))
    np.save(folder / "spike_clusters.npy", rng.integers(0, 300, n_spikes, np.int32))

    def with_numpy() -> list[np.ndarray]:
        times, clusters = np.load(folder / "spike_times.npy") / 30_000, np.load(folder / "spike_clusters.npy")
        return np.split(times[np.argsort(clusters, kind="stable")], np.cumsum(np.bincount(clusters))[:-1])

    return Comparison(
        f"Read {n_spikes:,} spikes from Phy",
        "NumPy",
        lambda: pc.read_spikes(folder, sample_rate=30_000),
        with_numpy,
        check=lambda ours, theirs: same_numbers(ours.spike_times, np.concatenate(theirs)),
    )


def tables(folder: Path, n_rows: int, n_units: int) -> Iterator[Comparison]:
    path, rng = folder / "table.csv", np.random.default_rng(0)
    counts, sides = rng.poisson(3, (n_rows, n_units)), rng.choice(["left", "right"], n_rows)
    pd.DataFrame(counts).add_prefix("unit_").assign(side=sides).to_csv(path, index=False)
    peers = {
        "pandas, finding the separator": partial(pd.read_csv, path, sep=None, engine="python"),
        "limit: pandas, told the layout": partial(pd.read_csv, path),
    }
    for peer, read in peers.items():
        work = f"Read a CSV table, {n_rows:,} × {n_units}, of unknown layout"
        yield Comparison(
            work, peer, partial(pc.io.read_table, path), read, check=pd.testing.assert_frame_equal
        )
    np.savez(arrays := folder / "arrays.npz", X=counts, y=sides)
    yield Comparison(
        f"Read an NPZ file, {n_rows:,} × {n_units}",
        "NumPy",
        lambda: {name: np.asarray(values) for name, values in pc.io.read_arrays(arrays).items()},
        lambda: dict(np.load(arrays)),
        check=lambda ours, theirs: same_numbers(ours["X"], theirs["X"]),
    )


def comparisons() -> Iterator[Comparison]:
    yield from binning(2 * 10**6, 50, None)
    yield from binning(20 * 10**6, 500, 5)
    yield from map(behavior, (180_000, 1_800_000))
    yield from map(imaging, (100, 2000))
    with tempfile.TemporaryDirectory() as name:
        yield from nwb(Path(name), 500_000, 50, None)
        yield from nwb(Path(name), 9_000_000, 500, 2)
        yield from (phy(Path(name), size) for size in (500_000, 5_000_000))
        yield from small_job(Path(name))
        for shape in (200, 50), (1000, 200), (10_000, 200):
            yield from tables(Path(name), *shape)
