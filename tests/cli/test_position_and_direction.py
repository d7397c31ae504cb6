import numpy as np
import pandas as pd
import pytest
from pynwb.behavior import CompassDirection, Position, SpatialSeries

pytestmark = pytest.mark.usefixtures("here")

RNG = np.random.default_rng(0)
TIMES = np.arange(0, 240, 0.05)
# Each lap: 4 s out, a rest, 4 s back, a rest.
PLACE = np.interp(TIMES % 10, [0, 4, 5, 9, 10], [0, 100, 100, 0, 0])
IS_OUTBOUND = TIMES % 10 < 5
RATES = 0.3 + 25 * np.exp(-(((PLACE[:, None] - np.linspace(0, 100, 24)) / 12) ** 2)) * (
    IS_OUTBOUND[:, None] == np.arange(24) % 2
)
TRAINS = {unit: np.repeat(TIMES + 0.01, RNG.poisson(0.05 * own)) for unit, own in enumerate(RATES.T)}
LINE = "--target position,direction --where 'speed>5' --bin 0.2"


@pytest.fixture
def session(new_nwb, write_nwb):
    def session(place=PLACE, heading=None):
        file, clock = new_nwb(TRAINS), {"reference_frame": "the corner", "rate": 20.0}
        behavior = file.create_processing_module("behavior", "tracking")
        behavior.add(Position(SpatialSeries(name="position", data=place, unit="cm", **clock)))
        if heading is not None:
            behavior.add(
                CompassDirection(SpatialSeries(name="direction", data=heading, unit="degrees", **clock))
            )
        return write_nwb(file)

    return session


@pytest.mark.parametrize("decoder", ["bayes", "sequence"])
def test_each_has_its_own_score(session, run, decoder):
    result = run(f"decode {session()} {LINE} --decoder {decoder} --json")
    position, direction = result["by_target"].values()
    assert 20 * 48 - 2 <= result["n_samples"] <= 22 * 48  # each run, and at most the bins on its two sides
    assert direction["accuracy"] > 0.95 and direction["chance"]["accuracy"] == pytest.approx(0.5, abs=0.02)
    assert position["median_error"] == result["median_error"] < 4
    assert 0.8 < result["coverage_90"] < 0.98


def test_a_heading_beside_a_position_in_a_plane(session, run):
    heading = (np.where(IS_OUTBOUND, 0, 180) + RNG.normal(0, 10, len(TIMES))) % 360
    result = run(f"decode {session(np.c_[PLACE, 20 * np.sin(PLACE / 20)], heading)} {LINE} --json")
    position, direction = result["by_target"].values()
    assert result["period"] == [None, None, 360]
    assert position["rms_error"] == result["rms_error"] < 9 and direction["median_error"] < 15


def test_words_for_the_direction_in_the_report_and_in_predictions(run, here):
    words = np.where(IS_OUTBOUND, "out", "back")
    pd.DataFrame({"time": TIMES, "position": PLACE, "direction": words}).to_csv("path.csv", index=False)
    pd.concat(pd.DataFrame({"unit": unit, "time": own}) for unit, own in TRAINS.items()).to_csv(
        "spikes.csv", index=False
    )
    assert "direction alone" in run(f"decode spikes.csv --behavior path.csv {LINE} --out report")
    assert "direction alone" in (here / "report/report.html").read_text(encoding="utf-8")
    run(f"fit spikes.csv --behavior path.csv {LINE} --out model.h5")
    run("predict model.h5 spikes.csv --behavior path.csv --where 'speed>5' --out result.csv")
    result = pd.read_csv("result.csv")
    middles = TIMES.searchsorted(result["start"] + 0.1)
    assert np.mean(result["prediction_direction"] == words[middles]) > 0.95
    assert np.median(np.abs(result["prediction_position"] - PLACE[middles])) < 4
