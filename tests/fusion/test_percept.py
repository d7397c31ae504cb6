import itertools
import pickle

import numpy as np
import pytest

import popcode as pc
from popcode.fusion.percept import COLUMNS

MODELS = [pc.ForcedFusion(), pc.Segregation(9), pc.RidgePrior(4), pc.CausalInference(0.4, 9)]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("space", [None, pc.Line(-3, 3, 5)], ids=repr)
@pytest.mark.parametrize("n_trials", [0, 1, 2001, 40_000])
def test_each_field_is_a_writable_array_of_its_own(model, space, n_trials):
    percept = model.combine(pc.Estimate(np.linspace(-5, 5, n_trials), 6), pc.Estimate(0, 2), space=space)
    fields = [getattr(percept, name) for name in COLUMNS]
    assert all(each.flags.writeable and each.shape == (n_trials,) for each in fields)
    if space:
        fields += [percept.audio_posterior.mean, percept.audio_posterior.sd]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(fields, 2))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_percept_can_be_sent_to_another_process(model):
    percept = model.combine(pc.Estimate([1, 2], 6), pc.Estimate(0, 2), space=pc.Line(-3, 3, 5))
    sent = pickle.loads(pickle.dumps(percept))
    np.testing.assert_array_equal(sent.audio_posterior.log_likelihood, percept.audio_posterior.log_likelihood)
