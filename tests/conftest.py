import json
import os
import shlex
from datetime import UTC, datetime
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real recordings, which are not part of this repository."""
    folder = os.environ.get("POPCODE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("POPCODE_TEST_DATA names no folder of real recordings")
    return Path(folder)


@pytest.fixture
def command(capsys):
    """Run ``popcode ARGUMENTS`` in this process, and return its exit status, output and errors."""
    from popcode.cli.app import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def w_maze():
    """A W maze: the center arm, then the left and the right one."""
    import popcode as pc

    nodes = [[30, 70], [30, 0], [0, 0], [0, 70], [60, 0], [60, 70]]
    return pc.Track(nodes, [[0, 1], [1, 2], [2, 3], [4, 1], [4, 5]], spacing=4.0)


@pytest.fixture(scope="session")
def run_maze(w_maze):
    """Counts in 0.1 s, positions and directions of a rat that runs to the wells and rests at them."""
    import numpy as np

    def run(n_rows, directional=True, seed=0, n_neurons=24):
        rng, trips, directions = np.random.default_rng(seed), [], []
        while sum(map(len, trips)) < n_rows:
            out = w_maze.routes[rng.integers(2)]
            for route in out, out.reversed():
                along = np.r_[np.arange(0, route.length, rng.uniform(2.5, 4)), np.full(10, route.length)]
                corners = w_maze.nodes[list(route.nodes)]
                passed = np.r_[0, np.hypot(*np.diff(corners, axis=0).T).cumsum()]
                trips.append(np.column_stack([np.interp(along, passed, each) for each in corners.T]))
                directions.append(np.full(len(along), route is out))
        y, outward = np.concatenate(trips)[:n_rows], np.concatenate(directions)[:n_rows]
        centers = w_maze.points[np.linspace(0, w_maze.size - 1, n_neurons).astype(int)]
        rates = 20 * np.exp(-0.5 * (w_maze.distance(y[:, None], centers) / 9) ** 2)
        if directional:
            rates *= outward[:, None] == np.arange(n_neurons) % 2
        return rng.poisson(0.1 * (rates + 0.3)), y + rng.normal(0, 0.2, y.shape), outward

    return run


@pytest.fixture
def run(command):
    """Run a command line that must succeed, and return its output, parsed if it is JSON."""

    def run(line):
        status, out, errors = command(*shlex.split(line))
        assert status == 0, errors
        return json.loads(out) if "--json" in line else out

    return run


@pytest.fixture
def refusal(command):
    """Run a command line that must fail, and return its last line."""

    def refusal(line):
        status, _, errors = command(*shlex.split(line))
        assert status == 1
        return errors.splitlines()[-1]

    return refusal


@pytest.fixture(autouse=True)
def small_figures(monkeypatch):
    """Save figures with few pixels, which is quicker."""
    from popcode.plots import style

    monkeypatch.setitem(style._STYLE, "savefig.dpi", 40)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def new_nwb():
    """Make an NWBFile with these units' spike times, and optionally a table of trials."""
    import pynwb

    def new_nwb(trains=(), trials=None):
        file = pynwb.NWBFile("a test", "test", datetime(2020, 1, 1, tzinfo=UTC))
        for unit, times in dict(trains).items():
            file.add_unit(id=unit, spike_times=times)
        if trials is not None:
            file.trials = pynwb.epoch.TimeIntervals.from_dataframe(trials, "trials")
        return file

    return new_nwb


@pytest.fixture(scope="session")
def write_nwb():
    import pynwb

    def write_nwb(file, path="session.nwb", **options):
        with pynwb.NWBHDF5IO(path, "w", **options) as io:
            io.write(file)
        return Path(path)

    return write_nwb


@pytest.fixture(scope="session")
def spikes_by_area():
    """Tables of spikes and of 80 trials. VISp has the side just after the cue, MOs 0.2 s later, CA1 never."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    go, side = 1 + 1.5 * np.arange(80), rng.permutation(80) % 2
    units = []
    for unit, area in enumerate(np.repeat(["VISp5", "MOs", "CA1", "VISp6a"], [6, 6, 6, 2])):
        onset = {"VISp5": 0, "MOs": 0.2}.get(area)
        evoked = go[side == unit % 2].repeat(3) + rng.uniform(0, 0.2, 120) + (onset or 0)
        times = np.r_[rng.uniform(0, 122, 1200), evoked[: 0 if onset is None else None]]
        units.append(pd.DataFrame({"unit": unit, "time": np.sort(times), "area": area}))
    return pd.concat(units), pd.DataFrame({"go": go, "side": np.array(["left", "right"])[side]})
