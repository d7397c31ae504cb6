"""Bursts that were planted are found."""

import numpy as np
import pytest

import popcode as pc
from popcode.replay import find_bursts


@pytest.fixture(scope="module")
def session():
    return pc.datasets.simulate_replay(10)


def test_each_burst_is_found_with_its_edges_and_counts(session):
    bursts = find_bursts(session.spikes, *session.rest)
    np.testing.assert_allclose(bursts[["start", "stop"]], session.events[["start", "stop"]], atol=0.08)
    assert (
        bursts["n_spikes"].tolist() == session.spikes.count(bursts["start"], bursts["stop"]).sum(1).tolist()
    )
    assert (bursts["peak"] >= 3).all()


@pytest.mark.parametrize(
    "option", [{"threshold": 50}, {"min_duration": 0.45}, {"max_duration": 0.06}, {"min_active": 61}]
)
def test_each_criterion_rejects(session, option):
    assert list(find_bursts(session.spikes, *session.rest, **option)["start"]) == []


def test_only_the_given_spans_are_searched(session):
    starts = session.events["start"][[7, 2]] - 1
    bursts = find_bursts(session.spikes, [*starts, 0], [*starts + 2, 0.001])
    np.testing.assert_allclose(bursts["start"], session.events["start"][[2, 7]], atol=0.08)


def test_time_that_was_not_recorded_does_not_lower_the_mean():
    rng = np.random.default_rng(0)
    trains = {unit: rng.uniform(0, 20, 200) + 1000 * rng.integers(2, size=200) for unit in range(30)}
    spikes = pc.Spikes(trains, observed=dict.fromkeys(trains, ((0, 20), (1000, 1020))))
    assert len(find_bursts(spikes, -50, 1e9, threshold=4.5)) <= 1


def test_time_outside_the_recording_is_refused(session):
    with pytest.raises(ValueError, match="lies outside the recording"):
        find_bursts(session.spikes, 1e5, 2e5)


def test_an_infinite_span_ends_with_the_recording():
    spikes = pc.Spikes({unit: [unit, 5.5 + 0.01 * unit] for unit in range(10)})
    bursts = pc.replay.find_bursts(spikes, [-np.inf, 3], [2, np.inf])
    assert len(bursts) == 1
    assert bursts.equals(pc.replay.find_bursts(spikes, [0, 3], [2, spikes.recorded_intervals()[-1, 1]]))
