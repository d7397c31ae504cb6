"""What ``decode`` and ``timecourse`` claim against chance."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("here")


def write_table(X, **columns):
    pd.DataFrame(X).add_prefix("unit_").assign(**columns).to_csv("table.csv", index=False)


@pytest.fixture
def sorted_trials():
    rng = np.random.default_rng(0)
    side = rng.permutation(60) % 2
    trial = np.argsort(side, kind="stable")
    return rng.poisson(5 + 4 * side[trial, None], (60, 6)), side[trial], trial + 1


def test_a_sorted_table_gets_no_test_unless_something_says_that_it_was_sorted(run, sorted_trials):
    X, side, trial = sorted_trials
    line = "decode table.csv --target side --permutations 99 --folds 2 --json"
    write_table(X, side=side, trial=np.arange(60))
    result = run(f"{line} --out report")
    assert (result["p_value"], result["interval"], result["may_be_drift"]) == (None, {}, True)
    page = Path("report/report.html").read_text("utf-8")
    assert "sorted by target" in page
    assert "(95% interval" not in page
    assert run(f"{line} --unordered")["p_value"] == 0.01
    write_table(X, side=side, trial=trial)
    result = run(line)
    assert (result["p_value"], result["n_neurons"]) == (0.01, 6)
    assert "linear stand-in" in result["test"]
    np.savez("arrays.npz", X=X, y=side, trial=trial)
    assert run("decode arrays.npz --permutations 99 --folds 2 --json")["p_value"] == 0.01


@pytest.mark.parametrize("layout", ["bin by bin", "shuffled", "two sessions that each count from 0"])
def test_a_trial_column_keeps_a_trials_rows_together(run, layout):
    rng = np.random.default_rng(0)
    trial = np.arange(60).repeat(rng.integers(2, 5, 60))
    trial = rng.permutation(trial) if layout == "shuffled" else trial
    if layout == "bin by bin":
        trial = trial[np.argsort(pd.Series(trial).groupby(trial).cumcount(), kind="stable")]
    X, side = rng.poisson(rng.gamma(2, 5, (60, 12))[trial]), (rng.permutation(60) % 2)[trial]
    write_table(X, side=side, trial=trial % 30 if "sessions" in layout else trial)
    assert run("decode table.csv --target side --noise poisson --out report --json")["accuracy"] < 0.62
    assert pd.read_csv("report/predictions.csv")["fold"].groupby(trial).nunique().max() == 1


def test_each_score_names_its_estimate_and_the_written_one_is_scored(run):
    rng = np.random.default_rng(0)
    position = rng.uniform(0, 100, 200)
    write_table(rng.poisson(3 * np.exp(-(((position[:, None] - [10, 50, 90]) / 15) ** 2))), position=position)
    line = "decode table.csv --target position --folds 2"
    result, written = run(f"{line} --out report --json"), pd.read_csv("report/predictions.csv")
    errors = (written["predicted"] - written["true"]).abs()
    np.testing.assert_allclose(written["error"], errors, atol=1e-9)
    assert result["median_prediction_error"] == pytest.approx(errors.median())
    assert result["median_error"] == pytest.approx((written["mode"] - written["true"]).abs().median())
    printed = run(line)
    assert "median error (of the mode)" in printed
    assert "median prediction error (of the mean)" in printed


@pytest.fixture
def timecourse(spikes_by_area):
    spikes, trials = spikes_by_area
    spikes.replace("CA1", "<b>CA1").to_csv("spikes.csv", index=False)
    trials.to_csv("trials.csv", index=False)
    return "timecourse spikes.csv --trials trials.csv --target side --align go --bin 0.2 --folds 2"


def test_timecourse_reports_each_area(run, timecourse):
    result = run(f"{timecourse} --window -0.2 0.4 --permutations 99 --generalize --out report --json")
    assert result["times"] == [-0.1, 0.1, 0.3]
    assert {area: own["first_significant"] for area, own in result["areas"].items()} == {
        "<b>CA1": None,
        "MOs": 0.3,
        "VISp5": 0.1,
    }
    assert result["areas"]["MOs"]["generalization"]["p_values"][2][2] == 0.01
    page = Path("report/report.html").read_text("utf-8")
    assert "Significant in MOs, VISp5" in page
    assert "<b>" not in page
    assert page.count("<img") == 7
    table = pd.read_csv("report/time_courses.csv").query("area == 'MOs'")
    np.testing.assert_allclose(table["p_value"], result["areas"]["MOs"]["p_values"])


def test_timecourse_works_on_a_cluster(run, timecourse):
    distributed, line = (
        pytest.importorskip("distributed"),
        f"{timecourse} --window 0 0.4 --permutations 9 --json",
    )
    addresses = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", **addresses
    ) as cluster:
        assert run(f"{line} --scheduler {cluster.scheduler_address}") == run(line)
        assert cluster.scheduler.n_tasks


def test_timecourse_prints_a_table_of_the_areas_asked_for(run, refusal, timecourse):
    rows = run(f"{timecourse} --window 0 0.2 --areas VISp,all --permutations 0").splitlines()[-2:]
    assert [row.split()[:2] for row in rows] == [["VISp", "8"], ["all", "20"]]
    assert "--window" in refusal(timecourse)
    assert "one of 'max'" in refusal(f"{timecourse} --window 0 0.2 --correction fdr")


def test_timecourse_leaves_out_and_names_a_trial_with_an_artifact(run, timecourse, spikes_by_area):
    spikes, trials = spikes_by_area
    burst = pd.DataFrame({"time": trials["go"][7] + np.linspace(0, 0.19, 400)})
    pd.concat([spikes, spikes[["unit", "area"]].drop_duplicates().merge(burst, how="cross")]).to_csv(
        "spikes.csv", index=False
    )
    line = f"{timecourse} --window 0 0.4 --areas VISp --permutations 0 --json"
    result = run(line)
    assert result["n_trials"] == 79
    assert any("artifact: 7 " in note for note in result["notes"])
    assert run(f"{line} --no-robust")["n_trials"] == 80
