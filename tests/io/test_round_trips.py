"""A random valid file of each format gives back all that was written. NWB, MAT and imaging have their own."""

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

import popcode as pc
from popcode.io import read_samples

SEEDS = st.integers(0, 999)


def write_table(path, table):
    if path.suffix in (".xlsx", ".parquet"):
        pytest.importorskip({".xlsx": "python_calamine", ".parquet": "pyarrow"}[path.suffix])
        return table.to_excel(path, index=False) if path.suffix == ".xlsx" else table.to_parquet(path)
    return table.to_csv(path, index=False, **({"sep": ";", "decimal": ","} if path.suffix == ".txt" else {}))


def write_arrays(path, arrays):
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    else:
        savemat(path, arrays) if path.suffix == ".mat" else np.savez(path, **arrays)


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.xlsx", "a.parquet", "a.npz", "a.h5", "a.mat", "phy"])
@settings(max_examples=8)
@given(seed=SEEDS)
def test_spikes(tmp_path_factory, name, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("spikes") / name
    n_spikes = rng.integers(2, 200)
    ticks, units = rng.integers(0, 10**9, n_spikes), rng.choice(rng.choice(999, 5), n_spikes)
    times = ticks / 30_000
    if name == "phy":
        path.mkdir()
        np.save(path / "spike_times.npy", ticks.astype(np.uint64))
        np.save(path / "spike_clusters.npy", units)
        (path / "params.py").write_text("sample_rate = 30000.")
    elif path.suffix in (".npz", ".h5", ".mat"):
        write_arrays(path, {"spike_times": times, "spike_clusters": units})
    else:
        write_table(path, pd.DataFrame({"unit": units, "time": times}))
    spikes = pc.read_spikes(path)
    assert spikes.units.tolist() == sorted(set(units))
    for unit in spikes.units:
        np.testing.assert_allclose(spikes.times(unit), np.sort(times[units == unit]), rtol=1e-14)


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.xlsx", "a.parquet", "a.npz", "a.h5", "a.mat"])
@settings(max_examples=8)
@given(seed=SEEDS)
def test_samples(tmp_path_factory, name, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("samples") / name
    shape = rng.integers(13, 40), rng.integers(2, 12)
    X = np.where(rng.random(shape) < 0.1, np.nan, rng.poisson(3, shape) / rng.choice([1, 8]))
    y, time = rng.normal(size=len(X)), 0.125 * np.arange(len(X))
    if path.suffix in (".npz", ".h5", ".mat"):
        write_arrays(path, {"X": X, "y": y, "time": time})
    else:
        write_table(path, pd.DataFrame(X).add_prefix("unit_").assign(y=y, time=time))
    samples = read_samples(path)
    np.testing.assert_allclose(np.c_[samples.X, samples.y, samples.times], np.c_[X, y, time], rtol=1e-12)


@given(seed=SEEDS, separator=st.sampled_from(",;\t"))
def test_a_row_of_times_for_each_trial(tmp_path_factory, seed, separator):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("ragged") / "a.csv"
    trains = [
        np.sort(rng.uniform(-1, 2, size)).round(5) for size in rng.integers(0, 40, rng.integers(5, 150))
    ]
    sides = rng.choice(["left", "right"], len(trains)).tolist()
    rows = [
        ["side", "spike_times"],
        *([side, *map(str, own)] for side, own in zip(sides, trains, strict=True)),
    ]
    path.write_text("\n".join(map(separator.join, rows)))
    recording = pc.io.read_recording(path)
    assert recording.table()["side"].tolist() == sides
    expected = [own + zero for own, zero in zip(trains, recording.table()["start_time"], strict=True)]
    np.testing.assert_allclose(recording.spikes.times(0), np.concatenate(expected))
