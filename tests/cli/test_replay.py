"""``popcode replay``, from spike times and tracking to the table and the report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import popcode as pc

COMMAND = "replay spikes.csv --behavior position.csv --shuffles 39 --figures 1"


@pytest.fixture
def session(here):
    session = pc.datasets.simulate_replay(6)
    spikes = session.spikes
    units = np.repeat(spikes.units, np.diff(spikes.offsets))
    pd.DataFrame({"unit": units, "time": spikes.spike_times}).to_csv("spikes.csv", index=False)
    times = np.arange(0, session.rest[1], 0.05)  # the animal rests where it stopped
    x, y = (np.interp(times, session.times, each) for each in session.y.T)
    pd.DataFrame({"time": times, "x": x, "y": y}).to_csv("position.csv", index=False)
    session.events[["start", "stop"]].to_csv("ripples.csv", index=False)
    return session


def test_bursts_are_found_while_the_animal_is_still(run, session):
    pc.save(session.track, "maze.h5")
    result = run(f"{COMMAND} --track maze.h5 --json")
    events, truth = pd.read_csv("popcode-replay/events.csv"), session.events
    np.testing.assert_allclose(events["start"], truth["start"], atol=0.08)
    assert (events["p_value"] <= 0.05).tolist() == truth["is_replay"].tolist()
    assert events["route"][truth["is_replay"]].tolist() == truth["route"].dropna().tolist()
    assert (result["n_events"], result["n_significant"]) == (6, 3)
    assert [row["p_value"] for row in result["events"]] == events["p_value"].tolist()
    assert "3 of 6 events (50%) beat the" in Path(result["report"]).read_text()


def test_own_events_within_a_rest(run, session):
    out = run(
        f"{COMMAND} --events ripples.csv --rest {session.rest[0] + 5} 9999 --where speed>4 --out report"
    )
    np.testing.assert_allclose(pd.read_csv("report/events.csv")["start"], session.events["start"][2:])
    assert "2 of 4 events" in out
    assert "The maze (Arena" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--events late.csv", "lie outside the recording"),
        ("--events position.csv", "needs the columns start and stop"),
        ("--events ripples.csv --rest 0 1", "None of the events"),
        ("--where speed>-1", "none is left to search"),
        ("--run 9 1", "--run must be a start and a later stop"),
        ("--run 5000 6000", "No behavior is left"),
        ("--threshold 99", "Found no burst"),
        ("--out .", "events.csv"),
    ],
)
def test_mistakes(refusal, session, options, message):
    (session.events[["start", "stop"]] * 1000).to_csv("late.csv", index=False)
    Path("events.csv").write_text("mine")
    assert message in refusal(f"{COMMAND} {options}")
    assert Path("events.csv").read_text() == "mine"


def test_unsorted_spikes(run, session):
    spikes, rng = pd.read_csv("spikes.csv"), np.random.default_rng(0)
    marks = pd.DataFrame(rng.normal(rng.uniform(60, 200, (60, 4))[spikes["unit"]], 10)).add_prefix("mark_")
    marks.assign(time=spikes["time"], tetrode=spikes["unit"] % 6).to_csv("spikes.csv", index=False)
    result = run(f"{COMMAND} --track auto --events ripples.csv --json")
    assert [row["p_value"] <= 0.05 for row in result["events"]] == session.events["is_replay"].tolist()
    assert "ClusterlessDecoder" in Path(result["report"]).read_text()
