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


def test_head_direction_in_sleep_from_nwb(run, here, new_nwb, write_nwb):
    from pynwb.behavior import CompassDirection, SpatialSeries
    from pynwb.epoch import TimeIntervals

    circle, rng, times = pc.Circle(360), np.random.default_rng(0), np.arange(0, 104, 0.05)
    heading = np.where(times < 100, 53 * times, 300 + np.where(times < 102, 120, -90) * times) % 360
    counts = pc.Population(pc.VonMisesTuning.tile(circle, 20, baseline=0.5)).sample(
        heading, 0.05, random_state=0
    )
    trains = [times.repeat(each) + rng.uniform(0, 0.05, each.sum()) for each in counts.T.astype(int)]
    file = new_nwb(enumerate(map(np.sort, trains)))
    awake = SpatialSeries(
        name="heading",
        data=heading[:2000],
        unit="degrees",
        timestamps=times[:2000] + 0.025,
        reference_frame="north",
    )
    file.create_processing_module("behavior", "").add(CompassDirection(awake))
    spans = pd.DataFrame({"start_time": [100.0, 102.0], "stop_time": [102.0, 104.0]})
    file.add_time_intervals(TimeIntervals.from_dataframe(spans, "sleep"))
    result = run(
        f"replay {write_nwb(file)} --target heading --events sleep --event-bin 0.05 --shuffles 39 --json"
    )
    assert result["n_significant"] == 2
    assert [row["speed"] * row["direction"] for row in result["events"]] == pytest.approx(
        [120, -90], rel=0.15
    )


def test_too_few_shuffles_to_pass_are_refused(refusal, here):
    Path("spikes.csv").touch()
    assert "no event can reach" in refusal("replay spikes.csv --shuffles 18")
