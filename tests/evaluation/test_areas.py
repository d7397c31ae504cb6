import numpy as np
import pandas as pd
import pytest

import popcode as pc
from popcode.recordings import Recording

QUICK = pc.DiscreteDecoder("poisson", shrinkage=1, calibrate=False)
AROUND_GO = {"align": "go", "window": (-0.2, 0.4), "bin_width": 0.2}


@pytest.fixture
def spikes(spikes_by_area):
    table = spikes_by_area[0]
    trains = {unit: own["time"].to_numpy() for unit, own in table.groupby("unit")}
    return pc.Spikes(trains, info={"area": table.groupby("unit")["area"].first()})


@pytest.fixture
def trials(spikes_by_area):
    return spikes_by_area[1]


def test_each_area_is_significant_when_it_has_the_code(spikes, trials):
    result = pc.decode_by_area(
        spikes, "side", trials=trials, **AROUND_GO, cv=2, n_permutations=99, generalize=True
    )
    found = {area: course.significant.tolist() for area, course in result.courses.items()}
    assert found == {"CA1": [False] * 3, "MOs": [False, False, True], "VISp5": [False, True, False]}
    assert np.argwhere(result.generalizations["MOs"].significant).tolist() == [[2, 2]]
    assert result.summary()["first_significant"].tolist() == pytest.approx([np.nan, 0.3, 0.1], nan_ok=True)
    assert result.trials.left_out == dict.fromkeys([18, 19], "in an area with fewer than 5 neurons")
    assert result.to_frame().shape == (9, 6)
    assert "3 bins of 3 areas" in repr(result)


def test_an_area_gives_what_its_counts_give_by_hand(spikes, trials):
    options = {"trials": trials, "decoder": QUICK, "n_permutations": 30, **AROUND_GO}
    course = pc.decode_by_area(spikes, "side", areas=["VISp"], **options).courses["VISp"]
    edges = trials["go"].to_numpy()[:, None] + [-0.2, 0, 0.2, 0.4]
    X = np.stack([np.diff(np.searchsorted(spikes.times(k), edges)) for k in [*range(6), 18, 19]], axis=1)
    expected = pc.decode_through_time(QUICK, X, trials["side"], duration=0.2, n_permutations=30)
    np.testing.assert_allclose([course.scores, course.p_values], [expected.scores, expected.p_values])


def test_areas_may_be_given_or_unknown(spikes, trials):
    plain = Recording(pc.Spikes({unit: spikes.times(unit) for unit in range(8)}), {"trials": trials})
    options = {"decoder": QUICK, "n_permutations": 0, **AROUND_GO}
    assert pc.decode_by_area(plain, "side", **options).neurons == {"all": list(range(8))}
    given = pc.decode_by_area(plain, "side", areas={0: "a", "1": "b", 2: "a"}, **options)
    assert given.neurons == {"a": [0, 2], "b": [1]}
    assert given.trials.left_out[7] == "in no known area"
    with pytest.raises(ValueError, match="No neuron is in the area 'MOp'"):
        pc.decode_by_area(spikes, "side", trials=trials, areas=["MOp"], **options)


def test_an_angle_is_decoded_on_its_circle(spikes, trials):
    trials = trials.assign(angle=np.where(trials["side"] == "left", 355, 175) + np.arange(len(trials)) % 9)
    options = {
        "areas": ["MOs"],
        "period": 360,
        "cv": 2,
        "n_permutations": 19,
        "align": "go",
        "bin_width": 0.2,
    }
    result = pc.decode_by_area(spikes, "angle", trials=trials, window=(0.2, 0.4), **options)
    assert result.summary().loc["MOs", "best_r2"] > 0.5
    assert result.courses["MOs"].significant.all()


def test_a_unit_that_was_not_recorded_throughout_is_missing_there(spikes, trials):
    observed = {unit: [[0, 40 if unit < 3 else 200]] for unit in range(6)}
    partly = pc.Spikes({unit: spikes.times(unit) for unit in range(6)}, observed=observed)
    result = pc.decode_by_area(
        partly, "side", trials=pd.DataFrame(trials), **AROUND_GO, cv=2, n_permutations=19
    )
    assert np.isnan(result.trials.X[-1, :3]).all()
    assert result.courses["all"].significant.tolist() == [False, True, False]


def test_trial_bins_bring_their_times_and_width(spikes, trials):
    bins = Recording(spikes, {"trials": trials}).by_trial_and_time(0.2, "side", align="go", window=(0, 0.4))
    by_hand = pc.decode_through_time(QUICK, bins.X, bins.y, times=[0.1, 0.3], duration=0.2)
    pd.testing.assert_frame_equal(pc.decode_through_time(QUICK, bins, bins.y).to_frame(), by_hand.to_frame())


def test_an_untested_design_counts_no_bins_and_says_what_could_test_it(spikes, trials):
    halves = trials.assign(half=np.arange(80) // 40)
    result = pc.decode_by_area(spikes, "half", trials=halves, **AROUND_GO, decoder=QUICK)
    assert result.summary()[["n_significant", "p_value"]].isna().all(axis=None)
    assert "null=" in repr(result)
    assert "fewer than 5 neurons): 2." in repr(result)


def test_a_path_or_bare_spikes_are_told_how_to_get_the_trials(spikes):
    for given in ("session.nwb", spikes):
        with pytest.raises(ValueError, match=r"pc\.io\.read_recording"):
            pc.decode_by_area(given, "side", **AROUND_GO)
