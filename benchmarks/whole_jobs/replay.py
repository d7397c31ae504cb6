"""Which bursts in a rest replay the track that the animal ran before it?"""

from pathlib import Path

import numpy as np
import pynapple as nap

import popcode as pc

from . import nwb
from .job import Job, Peer, Stopwatch

N_CELLS, LENGTH, RUN_SECONDS, FRAME_RATE = 80, 200, 900, 30.0
BIN_WIDTH, N_SHUFFLES, EVENT_SPACING, PEER_EVENTS = 0.01, 1000, 3.0, 40


def write_session(path: Path, n_events: int) -> Path:
    """Laps with a pause at each end, and then a rest in which every other burst sweeps along the track."""
    rng = np.random.default_rng(0)
    times = np.arange(RUN_SECONDS * FRAME_RATE) / FRAME_RATE
    position = LENGTH * np.clip(0.5 + 0.6 * np.sin(2 * np.pi * times / 20), 0, 1)
    lengths = rng.integers(100, 250, n_events)  # ms
    sweeps = [np.linspace(*rng.permutation([rng.uniform(0, 40), rng.uniform(160, 200)]), n) for n in lengths]
    replayed = np.concatenate([rng.permutation(each) if k % 2 else each for k, each in enumerate(sweeps)])
    ticks = np.concatenate(
        [RUN_SECONDS + EVENT_SPACING * (k + 1) + np.arange(n) / 1000 for k, n in enumerate(lengths)]
    )
    end, trains = ticks[-1] + EVENT_SPACING, []
    for center, sd, peak in rng.uniform([0, 6, 5], [LENGTH, 14, 25], (N_CELLS, 3)):
        spikes = [rng.uniform(0, end, rng.poisson(0.3 * end))]
        for starts, places, seconds, gain in (
            (times, position, 1 / FRAME_RATE, 1),
            (ticks, replayed, 0.001, 3),
        ):
            fired = starts.repeat(
                rng.poisson(gain * peak * seconds * np.exp(-0.5 * ((places - center) / sd) ** 2))
            )
            spikes.append(fired + rng.uniform(0, seconds, len(fired)))
        trains.append(np.sort(np.concatenate(spikes)))
    file = nwb.new_file()
    nwb.add_units(file, trains)
    nwb.add_position(file, position + rng.normal(0, 0.05, len(times)), FRAME_RATE)
    return nwb.write(file, path)


def with_popcode(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Each burst's start and p-value."""
    recording = pc.io.read_recording(path)
    running = recording.by_time(0.1, "position", where="speed>5")
    decoder = pc.ContinuousDecoder().fit(running, running.y)
    bursts = pc.replay.find_bursts(recording.spikes, RUN_SECONDS)
    events = pc.replay.score_events(
        decoder, recording.spikes, bursts["start"], bursts["stop"], N_SHUFFLES, progress=False
    )
    return events["start"].to_numpy(), events["p_value"].to_numpy()


def weighted_correlation(posteriors: np.ndarray) -> np.ndarray:
    """Of time and place, for (..., bins, points)."""
    t, x = (np.arange(n) - (n - 1) / 2 for n in posteriors.shape[-2:])
    means, squares = np.moveaxis(posteriors @ np.column_stack([x, x**2]), -1, 0)
    return means @ t / len(t) / np.sqrt(t.var() * (squares.mean(axis=-1) - means.mean(axis=-1) ** 2))


def p_value(counts: np.ndarray, rates: np.ndarray, rng: np.random.Generator) -> float:
    """The weighted correlation against the same three shuffles as popcode's, each in one batch."""
    expected, active = BIN_WIDTH * rates.sum(axis=0), counts.any(axis=0)
    counts, log_rates = counts[:, active].astype(float), np.log(rates[active])

    def decode(counts: np.ndarray) -> np.ndarray:
        likelihood = np.exp(counts.reshape(-1, len(log_rates)) @ log_rates - expected)
        likelihood /= likelihood.sum(axis=1, keepdims=True)
        return likelihood.reshape(*counts.shape[:-1], -1)

    bins, cells = map(np.arange, counts.shape)
    orders, identities = (rng.permuted(np.tile(each, (N_SHUFFLES, 1)), axis=1) for each in (bins, cells))
    shifted = (bins[:, None] + rng.integers(len(bins), size=(N_SHUFFLES, 1, len(cells)))) % len(bins)
    posterior = decode(counts)
    nulls = (
        posterior[orders],
        decode(counts[shifted, cells]),
        decode(counts[bins[:, None], identities[:, None]]),
    )
    observed = abs(weighted_correlation(posterior))
    return max((1 + np.sum(abs(weighted_correlation(each)) >= observed)) / (1 + N_SHUFFLES) for each in nulls)


def with_pynapple(path: Path, stopwatch: Stopwatch) -> tuple[np.ndarray, np.ndarray]:
    """It tests the first few dozen bursts, whose time stands for all."""
    file, rng = nap.load_file(path), np.random.default_rng(0)
    units, position = file["units"], file["position"]
    running = np.abs(position.derivative()).threshold(5).time_support
    curves = nap.compute_tuning_curves(units, position, bins=LENGTH // 2, epochs=running, fs=FRAME_RATE)
    rates = np.nan_to_num(curves.values) + 0.01
    rest = nap.IntervalSet(RUN_SECONDS, units.time_support.end[-1])
    rate = units.to_tsd().count(0.001, rest).smooth(0.015, size_factor=8)
    z = (rate - np.mean(rate)) / np.std(rate)
    spans = z.threshold(0).time_support.drop_short_intervals(0.05).drop_long_intervals(0.5)
    peaks = spans.in_interval(z.threshold(3))
    bursts = spans[np.unique(peaks[~np.isnan(peaks)]).astype(int)]
    file.close()
    with stopwatch.share(PEER_EVENTS / len(bursts)):
        counts = units.count(BIN_WIDTH, bursts[:PEER_EVENTS])
        return bursts.start[:PEER_EVENTS], np.array(
            [p_value(counts.get(*span).values, rates, rng) for span in bursts.values[:PEER_EVENTS]]
        )


def find_the_sweeps(ours: tuple, theirs: tuple) -> None:
    """Both pass the sweeps and few of the other bursts."""
    for starts, p_values in ours, theirs:
        is_sweep = np.rint((starts - RUN_SECONDS) / EVENT_SPACING) % 2 == 1
        assert np.mean(p_values[is_sweep] <= 0.05) > 0.7 and np.mean(p_values[~is_sweep] <= 0.05) < 0.15


JOB = Job(
    "A replay analysis",
    usual=200,
    describe=lambda n: f"{n:,} bursts of {N_CELLS} cells on a linear track, 1,000 shuffles of three kinds",
    write=lambda folder, n: write_session(folder / "session.nwb", n),
    ours=with_popcode,
    peers=[Peer("pynapple and batched NumPy", with_pynapple, find_the_sweeps)],
    commands=lambda path: [["replay", path, "--rest", RUN_SECONDS, "inf", "--out", path.parent / "report"]],
)
