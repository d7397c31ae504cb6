"""Replay from unsorted spikes: the simulated maze's cells, heard by six tetrodes."""

import numpy as np
import pandas as pd
import pytest

import popcode as pc
from popcode.replay import decode_events, find_bursts, score_events


@pytest.fixture(scope="module")
def session():
    return pc.datasets.simulate_replay(80)


def unsorted(session, spikes=None):
    spikes, rng = spikes or session.spikes, np.random.default_rng(0)
    cells = np.repeat(spikes.units, np.diff(spikes.offsets))
    return pc.MarkedSpikes(
        spikes.spike_times, cells % 6, rng.normal(rng.uniform(60, 200, (60, 4))[cells], 10)
    )


@pytest.fixture(scope="module")
def fitted(session):
    marked = unsorted(session)
    X = marked.windows(session.times - 0.05, session.times + 0.05)
    return pc.ClusterlessDecoder(session.track).fit(X, session.y), marked


def test_replays_are_recovered_and_other_bursts_do_not_pass(session, fitted):
    bursts = find_bursts(fitted[1], *session.rest)
    events = score_events(*fitted, bursts["start"], bursts["stop"], 39)
    truth = pd.merge_asof(events[["start"]], session.events, on="start", direction="nearest")
    assert len(events) == pytest.approx(len(session.events), abs=2)
    assert (events["p_value"] <= 0.05)[~truth["is_replay"]].mean() <= 0.1
    events, truth = events[truth["is_replay"]], truth[truth["is_replay"]]
    assert (events["p_value"] <= 0.05).all()
    for name in "route", "direction", "order":
        assert (events[name] == truth[name]).mean() > 0.95
    np.testing.assert_allclose(events["speed"], truth["speed"], rtol=0.15)


def test_relabeled_cells_do_not_pass(session, fitted):
    spikes, truth = session.spikes, session.events.query("is_replay")
    times, cells = spikes.spike_times, np.repeat(spikes.units, np.diff(spikes.offsets))
    labels = np.random.default_rng(0).permuted(np.tile(spikes.units, (len(truth) + 1, 1)), axis=1)
    relabeled = pc.Spikes.from_events(times, labels[truth["start"].searchsorted(times), cells])
    events = score_events(fitted[0], unsorted(session, relabeled), truth["start"], truth["stop"], 39)
    assert (events["p_value"] <= 0.05).mean() <= 0.1


def test_an_electrode_that_is_missing_was_not_recorded(session, fitted):
    (decoder, marked), (start, stop) = fitted, session.events.loc[0, ["start", "stop"]]
    lost = pc.MarkedSpikes(marked.spike_times, marked.electrodes, marked.marks, observed={0: [[0, 1]]})
    pd.testing.assert_frame_equal(
        *(score_events(decoder, each, start, stop, 9) for each in (lost, marked.take(marked.units > 0)))
    )
    assert decode_events(decoder, lost, stop, stop)[0].path is None


def test_spikes_that_do_not_suit_the_decoder_are_refused(session, fitted):
    decoder, marked = fitted
    for spikes, message in [
        (session.spikes, "have no marks"),
        (pc.MarkedSpikes(marked.spike_times, marked.electrodes, marked.marks[:, :2]), "4 features, but"),
        (pc.MarkedSpikes(marked.spike_times, marked.electrodes + 9, marked.marks), "none of the decoder's"),
    ]:
        with pytest.raises(ValueError, match=message):
            score_events(decoder, spikes, [1], [1.1])
