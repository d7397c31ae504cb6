"""The closed loop, beside the clock and beside a plain loop around filterpy."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import popcode as pc
from popcode.prosthetics import ChoiceTask, ClosedLoop, standard_decoders

from .harness import Comparison, Figure, best_time
from .motor import textbook_step


def plain_loop(population, step, n_steps):
    """Spikes and a filterpy step for each bin, with no user and no task."""
    rng, tuning = np.random.default_rng(0), population.tuning
    for _ in range(n_steps):
        rates = np.maximum(tuning.baseline + tuning.depth * (tuning.preferred @ [5.0, 0.0]), 0)
        step(rng.poisson(0.02 * rates))


def comparisons() -> Iterator[Comparison | Figure]:
    loop = ClosedLoop(192)
    for name, decoder in standard_decoders().items():
        run = partial(loop.run, loop.calibrate(decoder), 64)
        speed = len(run().position) * loop.bin_width / best_time(run)
        target = " (target 300)" * (name == "kalman")
        yield Figure(f"Closed loop, {name}, 192 channels at 20 ms{target}", speed, "× real time")

    kalman = loop.calibrate(pc.KalmanDecoder())
    peer = partial(plain_loop, loop.population, textbook_step(kalman.model_), 100)
    for n_trials in (1, 64, 640):
        run = partial(loop.run, kalman, n_trials)
        work, share = f"Closed loop, Kalman, {n_trials} trials", 100 / len(run().position)
        yield Comparison(work, "a NumPy loop around filterpy", run, peer, check=None, peer_share=share)
    yield Figure("Tuning the Kalman decoder's gain and smoothing", best_time(partial(loop.tune, kalman)), "s")
    yield Figure("Left/right choice, 400 trials and 7 thresholds", best_time(ChoiceTask().run), "s")
