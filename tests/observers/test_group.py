import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import beta, binom

import popcode as pc
from popcode.observers.group import group_frequencies


def test_with_decisive_evidence_it_is_a_count_of_winners():
    group = group_frequencies(pd.DataFrame(50 * np.eye(2)[[0] * 9 + [1] * 3]))
    assert_allclose(group["frequency"], [10 / 14, 4 / 14])
    assert_allclose(group.loc[0, ["low", "high"]], beta.interval(0.95, 10, 4))
    equal, unequal = binom.pmf(9, 12, 0.5), 1 / 13
    risk = equal / (equal + unequal)
    assert group.attrs["omnibus_risk"] == pytest.approx(risk)
    assert group.loc[0, "protected_exceedance"] == pytest.approx((1 - risk) * beta.sf(0.5, 10, 4) + risk / 2)


def test_it_is_near_the_exact_posterior_by_sampling():
    rng = np.random.default_rng(0)
    evidence = rng.normal([5, 2, 0], 8, (20, 3))
    draws = rng.dirichlet(np.ones(3), 100_000)
    weights = softmax(np.log(draws @ np.exp(evidence).T).sum(axis=1))
    group = group_frequencies(pd.DataFrame(evidence - 4000))
    assert_allclose(group["frequency"], weights @ draws, atol=0.01)
    assert_allclose(group["exceedance"], np.bincount(draws.argmax(axis=1), weights, 3), atol=0.03)


def test_no_evidence_favors_no_model():
    group = group_frequencies(pd.DataFrame(np.zeros((30, 4))))
    assert_allclose(group[["frequency", "exceedance", "protected_exceedance"]], 0.25, atol=1e-6)
    assert group.attrs["omnibus_risk"] > 0.5


def test_a_simulated_groups_models_and_parameters_are_recovered():
    buttons, rng = [-12, -6, 0, 6, 12], np.random.default_rng(0)
    design = pd.DataFrame([*itertools.product([-12, 0, 12], buttons)] * 40, columns=["audio", "visual"])
    names, noises = ["matching"] * 6 + ["ridge"] * 2 + ["forced"], rng.uniform(4, 8, 9)
    models = {
        "matching": pc.CausalInference(0.6, 15, 0, "matching"),
        "ridge": pc.RidgePrior(3),
        "forced": pc.ForcedFusion(),
    }
    people = [
        pc.Observer(models[name], buttons, parameters={"sigma_a": noise, "sigma_v": 2.5})
        .simulate(design, k)
        .assign(subject=k)
        for k, (name, noise) in enumerate(zip(names, noises, strict=True))
    ]
    observers = pc.observers.standard_observers(
        list(models), buttons, parameters={"mu_p": 0}, veridical=True, n_starts=1
    )
    comparison = pc.compare_observers(observers, pd.concat(people))
    assert list(comparison.differences().idxmin(axis=1)) == names
    assert_allclose([comparison.fits[key].params_["sigma_a"] for key in enumerate(names)], noises, rtol=0.15)
    group = comparison.group()
    assert list(group.index) == list(models) and group["protected_exceedance"].sum() == pytest.approx(1)
    assert_allclose(group["frequency"], np.array([7, 3, 2]) / 12, atol=0.02)
    with pytest.raises(ValueError, match="two or more models"):
        group_frequencies(comparison.differences()[["ridge"]])
