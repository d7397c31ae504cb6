import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import popcode as pc


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.sampled_from([None, 360]))
def test_curves_pass_through_their_rates_and_never_overshoot(seed, period):
    rng = np.random.default_rng(seed)
    stimuli, rates = rng.uniform(-180, 180, (3, 7)), rng.uniform(0, 40, (3, 7))
    rates[0, 2] = stimuli[1, 5] = np.nan
    tuning, tested = pc.MeasuredTuning(stimuli, rates, period=period), ~np.isnan(stimuli + rates)
    everywhere = tuning.rates(np.linspace(-500, 500, 999))
    for k, own in enumerate(tested):
        np.testing.assert_allclose(tuning.rates(stimuli[k, own] + (period or 0))[:, k], rates[k, own])
        assert rates[k, own].min() - 1e-9 <= everywhere[:, k].min()
        assert everywhere[:, k].max() <= rates[k, own].max() + 1e-9


def test_finely_measured_curves_keep_their_fisher_information():
    circle = pc.Circle(360, 90)
    true = pc.VonMisesTuning.tile(circle, 12, baseline=1)
    measured = pc.MeasuredTuning(circle.points, true.rates(circle.points).T, period=360)
    a, b = (
        pc.Population(each, pc.PoissonNoise()).fisher_information([0, 359, 77]) for each in (true, measured)
    )
    np.testing.assert_allclose(a, b, rtol=0.01)


def test_a_degree_gives_the_least_squares_polynomial_and_saves(tmp_path):
    stimuli, rates = [4, -9, 0, 0, 9], np.random.default_rng(0).uniform(10, 20, (2, 5))
    pc.save(
        pc.Population(pc.MeasuredTuning(stimuli, rates, degree=2), pc.PoissonNoise()), tmp_path / "cells.h5"
    )
    population = pickle.loads(pickle.dumps(pc.load(tmp_path / "cells.h5")))
    np.testing.assert_allclose(
        population.rates([-3, 50]), np.vander([-3, 9], 3) @ np.polyfit(stimuli, rates.T, 2)
    )


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0, 1, 2], np.ones((3, 2))), {}, r"\(neurons, points\)"),
        (([0, 1], [[1, -1]]), {}, "mean_rates must be finite and at least 0"),
        (([0, 1], [[1, 2], [1, np.nan]]), {}, "Neuron 1 needs rates at 2"),
        (([0, 1], [[1, 2]]), {"degree": 1, "period": 360}, "not both"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        pc.MeasuredTuning(*arguments, **options)
