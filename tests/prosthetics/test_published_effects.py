"""Findings from real prostheses, none of which the simulator is told."""

import numpy as np
import pytest

import popcode as pc
from popcode.prosthetics import ClosedLoop, Drift, User, VelocityTuning, sweep


def launch_bias(session):
    """Degrees by which the cursor's first 3 cm miss each target on average, after some practice."""
    trials = session.trials[16::2]
    paths = [session.path(trial) @ [1, 1j] for trial in trials.index]
    moved = [path[np.argmax(abs(path - path[0]) > 3)] - path[0] for path in paths]
    errors = np.angle(
        moved / (trials[["target_x", "target_y"]].to_numpy() @ [1, 1j] - [p[0] for p in paths]), deg=True
    )
    return trials.assign(error=errors).groupby(["target_x", "target_y"])["error"].mean().abs().mean()


@pytest.mark.parametrize("seed", [0, 1])
def test_a_user_makes_up_for_the_population_vectors_bias(seed):
    """Chase, Schwartz & Kass 2009."""
    directions, bias = np.exp(2j * np.pi * np.arange(8) / 8), {}
    for concentration in (0, 4):
        tuning = VelocityTuning.random(concentration=concentration, random_state=seed)
        decoder = ClosedLoop(tuning).calibrate(pc.PopulationVectorDecoder())
        decoded = decoder.predict(
            0.02 * tuning.rates(10 * np.column_stack([directions.real, directions.imag]))
        )
        bias[concentration] = abs(np.angle(decoded @ [1, 1j] / directions, deg=True)).mean()
    naive, reaiming = (
        ClosedLoop(tuning, user=User(reaim=r)).run(decoder, 96, gain=2.5) for r in (False, True)
    )
    assert bias[4] > 2 * bias[0]
    assert launch_bias(reaiming) < 0.5 * min(bias[4], launch_bias(naive))
    assert naive.summary()["success_rate"] == 1


def test_offline_error_favors_wider_bins_than_control_does():
    """Cunningham et al. 2011."""
    widths, errors = [0.04, 0.2, 0.8], []
    for width in widths:
        loop = ClosedLoop(bin_width=width)
        decoder, test = loop.calibrate(pc.LinearDecoder()), loop.watch(random_state=1)
        decoded = decoder.predict(test.counts).repeat(round(width / test.step), axis=0)
        errors.append(np.mean((decoded - test.velocity[: len(decoded)]) ** 2))
    settings = {"gain": [0.7, 1, 1.4, 2], "smoothing": [0, 0.15], "bin_width": widths[:2], "n_trials": 24}
    best = sweep({"linear": pc.LinearDecoder()}, **settings).groupby("bin_width")["throughput"].max()
    assert widths[np.argmin(errors)] == 0.2
    assert best[0.04] > 1.05 * best[0.2]


def test_retraining_on_intention_shortens_the_time_to_target():
    """Gilja et al. 2012. Each decoder is at its own best gain, and all see the same trials."""
    loop = ClosedLoop(96)

    def at_best_gain(decoder):
        best = loop.tune(decoder, 24, gains=2 ** np.arange(-0.5, 1.3, 0.25), smoothings=0, random_state=1)
        return loop.run(decoder, 96, **best, random_state=2)

    def times(seed):
        first = at_best_gain(loop.calibrate(pc.KalmanDecoder(), random_state=seed))
        on_intention = at_best_gain(loop.refit(pc.KalmanDecoder(), first))
        on_cursor = at_best_gain(pc.KalmanDecoder().fit(first.counts, first.velocity))
        return [each.summary()["time_to_target"] for each in (on_intention, first, on_cursor)]

    refitted, *others = np.mean([times(seed) for seed in range(3)], axis=0)  # calibrations differ a lot
    assert refitted < 0.95 * min(others)


def test_shifted_baselines_push_the_cursor_one_way_until_recalibration():
    """Perge et al. 2013."""
    loop = ClosedLoop(96)
    decoder, later = loop.calibrate(pc.LinearDecoder()), ClosedLoop(Drift(hz=3).apply(loop.population))

    def offsets(loop, decoder):
        session = loop.run(decoder, 32, gain=3)
        return np.array(
            [
                session.path(k)[-25:].mean(axis=0) - session.target[o.first]
                for k, o in enumerate(session.outcomes)
            ]
        )

    push, shifted = decoder.predict(0.02 * later.population.rates([0, 0]))[0], offsets(later, decoder)
    assert np.mean(shifted @ push > 0) > 0.9
    for unbiased in (offsets(loop, decoder), offsets(later, later.calibrate(decoder))):
        assert np.linalg.norm(unbiased.mean(axis=0)) < np.linalg.norm(shifted.mean(axis=0)) / 2


def test_kalman_control_degrades_smoothly_as_neurons_are_removed():
    table = sweep({"kalman": pc.KalmanDecoder()}, n_neurons=[192, 48, 12], gain=0.8, smoothing=0, n_trials=32)
    assert table["success_rate"][0] >= 0.95
    ratios = (table["throughput"] / table["throughput"].shift())[1:]
    assert ratios.between(0.2, 0.9).all()
