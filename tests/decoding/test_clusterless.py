from copy import copy

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import popcode as pc
from popcode.datasets import simulate_marks

WIDTH, N_TRAIN, LINE = 0.1, 3000, pc.Line(0, 100, 50)


def windows_of(counts, width=WIDTH, **options):
    starts = np.arange(len(counts)) * width
    return simulate_marks(counts, width, **{"n_electrodes": 2} | options).windows(starts, starts + width)


def remade(X, marks=None, kept=slice(None), **options):
    marked = X.marked
    marks = marked.marks if marks is None else marks
    other = pc.MarkedSpikes(marked.spike_times[kept], marked.electrodes[kept], marks[kept], **options)
    return other.windows(X.starts, X.stops)


@pytest.fixture(scope="module")
def session():
    population = pc.Population(pc.GaussianTuning(np.linspace(0, 100, 12), 7, 20, 0.5))
    y = pc.RandomWalk(5).sample(LINE, 4000, random_state=0)
    counts = population.sample(y, WIDTH, random_state=0)
    return windows_of(counts), y, counts, population


@pytest.fixture(scope="module")
def decoder(session):
    X, y, *_ = session
    return pc.ClusterlessDecoder(LINE).fit(X[:N_TRAIN], y[:N_TRAIN])


def held_out_nats(decoder, X, y):
    return decoder.posterior(X[N_TRAIN:]).log_density(y[N_TRAIN:]).mean()


@pytest.mark.parametrize("noise", [10, 40])
def test_it_nears_the_decoder_that_knows_every_neuron_and_is_calibrated(session, noise):
    _, y, counts, population = session
    X, amplitudes = windows_of(counts, noise=noise), np.random.default_rng(0).uniform(60, 200, (12, 4))
    rates, exact = population.rates(LINE.points).T, np.zeros((len(X), LINE.size))
    rows, electrodes, spikes = X.spikes()
    density = norm.pdf(X.marked.marks[spikes, None], amplitudes, noise).prod(axis=2)
    np.add.at(exact, rows, np.log((density * (np.arange(12) % 2 == electrodes[:, None])) @ rates))
    best = pc.Posterior.from_log_likelihood(LINE, (exact - WIDTH * rates.sum(axis=0))[N_TRAIN:])

    fitted = pc.ClusterlessDecoder(LINE, prior="uniform").fit(X[:N_TRAIN], y[:N_TRAIN])
    assert best.log_density(y[N_TRAIN:]).mean() - held_out_nats(fitted, X, y) < 0.12
    assert 0.86 < fitted.posterior(X[N_TRAIN:]).coverage(y[N_TRAIN:], 0.9) < 0.94


def test_spikes_that_come_in_threes_count_once(session, decoder):
    X, y, *_ = session
    tripled = remade(X, kept=np.arange(X.marked.n_spikes).repeat(3))
    fitted = pc.ClusterlessDecoder(LINE).fit(tripled[:N_TRAIN], y[:N_TRAIN])
    assert fitted.temperature_ / decoder.temperature_ == pytest.approx(3, rel=0.2)
    assert 0.86 < fitted.posterior(tripled[N_TRAIN:]).coverage(y[N_TRAIN:], 0.9) < 0.94


def test_a_fit_on_short_bins_sees_bursts_that_span_several():
    rng, y = np.random.default_rng(0), np.random.default_rng(1).uniform(0, 100, 1500)
    counts = pc.Population(pc.GaussianTuning(np.linspace(0, 100, 12), 7, 10, 0.5)).sample(
        y, 0.25, random_state=rng
    )
    X = windows_of(3 * counts, 0.25).marked.windows(*pc.recordings.time_bins(0, 375, 0.005))
    assert pc.ClusterlessDecoder(LINE).fit(X, y.repeat(50)).temperature_ > 2.2


def test_marks_without_information_leave_the_multiunit_poisson_decoder(session):
    X, y, *_ = session
    X = remade(X, np.full((X.marked.n_spikes, 2), 7.3))
    fitted = pc.ClusterlessDecoder(LINE, calibrate=False).fit(X, y)
    poisson = pc.ContinuousDecoder.from_tuning_curves(fitted.rates_, LINE, WIDTH)
    np.testing.assert_allclose(
        softmax(fitted.log_likelihood(X), axis=1), poisson.posterior(X.counts()).probability, atol=1e-9
    )


def test_the_marks_units_a_dead_channel_noise_and_artifacts_hardly_matter(session, decoder):
    X, y, *_ = session
    rng, marks = np.random.default_rng(0), X.marked.marks
    other = np.c_[marks * [1e-6, 1, 1e3, -1] + 5, np.zeros(len(marks)), rng.normal(0, 1e4, (len(marks), 4))]
    other[::1500] *= 300
    fitted = pc.ClusterlessDecoder(LINE).fit(remade(X, other)[:N_TRAIN], y[:N_TRAIN])
    assert held_out_nats(fitted, remade(X, other), y) > held_out_nats(decoder, X, y) - 0.05


def test_many_features_of_noise_give_no_confidence(session):
    X, y, *_ = session
    rng = np.random.default_rng(0)
    X, y = remade(X, rng.normal(size=(X.marked.n_spikes, 80))), rng.uniform(0, 100, len(y))
    posterior = pc.ClusterlessDecoder(LINE).fit(X[:1000], y[:1000]).posterior(X[N_TRAIN:])
    assert posterior.log_density(y[N_TRAIN:]).mean() > -np.log(100) - 0.04


def test_a_window_is_the_sum_of_its_parts(session, decoder):
    marked, edges = session[0].marked, np.sort(np.random.default_rng(0).uniform(300, 302, 400))
    parts = decoder.log_likelihood(marked.windows(edges[:-1], edges[1:]))
    whole = decoder.log_likelihood(marked.windows(edges[0], edges[-1]))
    np.testing.assert_allclose(parts.sum(axis=0), whole[0], rtol=1e-10)


def test_the_model_stops_growing_with_the_training_set():
    rng, sizes = np.random.default_rng(0), []
    for rate in 20, 80:
        X = windows_of(rng.poisson(rate, (1000, 1)), n_electrodes=1)
        sizes.append(pc.ClusterlessDecoder(pc.Line(0, 1, 5)).fit(X, rng.random(1000)).model_.weights.shape)
    assert sizes == [(129, 5)] * 2


def test_an_electrode_that_was_not_recorded_is_not_taken_for_silent(session, decoder):
    X = session[0][N_TRAIN:]
    unobserved = decoder.log_likelihood(remade(X, observed={1: [[0, 1]]}))
    np.testing.assert_allclose(decoder.log_likelihood(X[:, [0]]), unobserved)
    is_first = X.marked.electrodes == 0
    dies = remade(X, kept=is_first | (X.marked.spike_times < 300))
    effect = np.ptp(decoder.log_likelihood(dies) - unobserved, axis=1)
    assert effect[:10].min() > 0.1
    assert effect[100:].max() < 1e-9
    trusting = copy(decoder).set_params(robust=False)
    assert np.ptp(trusting.log_likelihood(dies) - unobserved, axis=1).min() > 0.1


def test_lost_tracking_is_left_out(session):
    X, y, *_ = session
    lost = np.where(np.arange(1000) // 20 == 7, 65535, y[:1000])
    fitted = pc.ClusterlessDecoder().fit(X[:1000], lost)
    assert fitted.left_out_.lost_targets.tolist() == list(range(140, 160))
    assert fitted.space_.points.max() <= 100


def test_a_fit_counts_only_the_time_that_an_electrode_was_recorded(session, decoder):
    X, y, *_ = session
    kept = (X.marked.electrodes == 0) | (X.marked.spike_times < 150)
    half = remade(X, kept=kept, observed={1: [[0, 150]]})
    rates = pc.ClusterlessDecoder(LINE).fit(half[:N_TRAIN], y[:N_TRAIN]).rates_
    np.testing.assert_allclose(rates.mean(axis=1), decoder.rates_.mean(axis=1), rtol=0.1)


def test_live_bins_give_the_batch_filter_even_when_they_hold_no_spike(session, decoder):
    X = session[0].marked.windows(300 + np.arange(60) * 0.02, 300.02 + np.arange(60) * 0.02)
    sequence = pc.SequenceDecoder.from_parts(decoder, pc.RandomWalk(2), smooth=False)
    rows, _, spikes = X.spikes()
    assert len(set(rows)) < len(X)
    for whole in sequence, decoder:
        live = whole.stream()
        steps = [live.step(remade(X[row], kept=spikes[rows == row])) for row in range(len(X))]
        np.testing.assert_allclose(np.concatenate(steps), whole.predict(X))


def test_a_sequence_beats_single_bins_and_both_cross_validate(session):
    X, y, *_ = session
    y = np.where(np.arange(len(y)) % 500 < 10, np.nan, y)
    single = pc.ClusterlessDecoder(LINE, cv=3)
    alone, chained = (
        pc.cross_validate(each, X, y, cv=2).scores["value"] for each in (single, pc.SequenceDecoder(single))
    )
    assert chained["rms_error"] < 0.7 * alone["rms_error"]
    assert 0.86 < chained["coverage_90"] < 0.94
    assert cross_val_score(single, X[20:480], y[20:480], cv=2).shape == (2,)


@pytest.mark.parametrize("is_directional", [False, True])
def test_it_learns_whether_fields_on_a_track_differ_by_direction(tmp_path, is_directional):
    track, phase = pc.Track([[0, 0], [60, 0]], [[0, 1]], spacing=3), np.arange(2000) * 0.02 % 2
    x = 60 * np.minimum(phase, 2 - phase)
    population = pc.Population(pc.GaussianTuning(np.linspace(0, 60, 6), 6, 25, 0.5))
    counts = population.sample(x, WIDTH, random_state=0)
    if is_directional:
        counts = np.where(phase[:, None] < 1, counts, np.roll(counts, 3, axis=1))
    X, y = windows_of(counts), np.c_[x, np.zeros_like(x)]
    sequence = pc.SequenceDecoder(pc.ClusterlessDecoder(track, cv=3)).fit(X[:1600], y[:1600])
    assert (sequence.decoder_.directed_ is not None) == is_directional
    estimates = sequence.predict(X[1600:])
    assert np.abs(estimates - y[1600:]).mean() < 1.5
    pc.save(sequence, tmp_path / "model.h5")
    loaded = pc.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(loaded.predict(X[1600:]), estimates)
    np.testing.assert_array_equal(loaded.decoder_.predict(X[:50]), sequence.decoder_.predict(X[:50]))


@pytest.mark.parametrize("kind", ["circle", "grid", "arena"])
def test_other_spaces(kind):
    rng = np.random.default_rng(0)
    if kind == "circle":
        space, y = pc.Circle(360, 60), rng.uniform(0, 360, 2000)
        tuning = pc.VonMisesTuning.tile(space, 16)
    else:
        y, tuning = rng.uniform(0, 40, (2000, 2)), pc.GaussianTuning(rng.uniform(0, 40, (16, 2)), 8, 20)
        space = (
            pc.Arena.from_positions(y, spacing=4)
            if kind == "arena"
            else pc.Line(0, 40, 12) * pc.Line(0, 40, 12)
        )
    counts = pc.Population(tuning).sample(y, 0.2, random_state=0)
    X = windows_of(counts, 0.2)
    fitted = pc.ClusterlessDecoder(space).fit(X[:1500], y[:1500])
    of_sorted = pc.ContinuousDecoder(space, "poisson", duration=0.2).fit(counts[:1500], y[:1500])
    assert fitted.score(X[1500:], y[1500:]) > of_sorted.score(counts[1500:], y[1500:]) - 0.03
    assert 0.85 < fitted.posterior(X[1500:]).coverage(y[1500:], 0.9) < 0.95


@pytest.mark.parametrize("n_rows", [1, 2, 7])
def test_a_tiny_fit_gives_a_posterior(session, n_rows):
    X, y, *_ = session
    fitted = pc.ClusterlessDecoder().fit(X[:n_rows], y[:n_rows])
    np.testing.assert_allclose(fitted.posterior(X[:100]).probability.sum(axis=1), 1)


def test_a_real_recording_is_calibrated_alone_and_in_sequence(shared_data):
    samples = pc.io.read_samples(
        shared_data / "recordings/unsorted.npz", "position", activity="marks", bin_width=0.25
    )
    X, y, floor = samples.X, samples.y, pc.Line(0, 123, 16) * pc.Line(0, 123, 16)
    sequence = pc.SequenceDecoder(pc.ClusterlessDecoder(floor)).fit(X[:3800], y[:3800], samples.groups[:3800])
    for each in sequence, sequence.decoder_:
        assert 0.83 < each.posterior(X[3800:]).coverage(y[3800:], 0.9) < 0.95
    assert sequence.score(X[3800:], y[3800:]) > 0.25


def test_mistakes_get_clear_errors(session, decoder):
    X, y, counts, _ = session
    marked = X.marked
    renamed = pc.MarkedSpikes(marked.spike_times, marked.electrodes + 10, marked.marks)
    for call, message in [
        (lambda: decoder.predict(counts), "takes windows of unsorted spikes"),
        (lambda: decoder.predict(marked), "but X is a MarkedSpikes"),
        (lambda: decoder.predict(remade(X, marked.marks[:, :3])), "marks of 4 features, but these have 3"),
        (lambda: decoder.predict(renamed.windows(0, 1)), "none of the electrodes"),
        (lambda: decoder.predict(X, duration=0.5), "know their own length"),
        (lambda: pc.ClusterlessDecoder().fit(X, y[1:]), "3999"),
        (lambda: pc.ClusterlessDecoder().fit(marked.windows(X.starts + 1e4, X.stops + 1e4), y), "clock"),
        (lambda: pc.ClusterlessDecoder(direction=True).fit(X[:50], y[:50]), "needs a Track"),
        (lambda: pc.ClusterlessDecoder(pc.Line(0, 100, 10**6)).fit(X, y), "coarser grid"),
        (lambda: pc.SequenceDecoder().fit(X, y), "Decode them with a ClusterlessDecoder"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError):
        pc.ClusterlessDecoder().predict(X)


def test_fit_and_score_take_a_duration_as_other_decoders_do(session, decoder):
    X, y, *_ = session
    assert decoder.score(X[:50], y[:50], duration=WIDTH) == decoder.score(X[:50], y[:50])
    with pytest.raises(ValueError, match="Windows know their own length"):
        pc.ClusterlessDecoder(LINE).fit(X, y, duration=2 * WIDTH)
