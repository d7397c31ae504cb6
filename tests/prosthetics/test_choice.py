import pytest

from popcode.prosthetics import ChoiceTask


def test_a_higher_threshold_trades_speed_for_the_accuracy_that_it_states():
    trials = ChoiceTask(speed=3).run(48, thresholds=[0.6, 0.8, 0.95], n_trials=500)
    means = trials.groupby("threshold")[["correct", "confidence", "time"]].mean()
    assert (means.diff().iloc[1:] > 0).all(axis=None)
    assert means["correct"].to_numpy() == pytest.approx(means["confidence"].to_numpy(), abs=0.05)
    assert ((trials["confidence"] >= trials["threshold"]) != trials["timed_out"]).all()
