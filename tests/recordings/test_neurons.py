import numpy as np
import pandas as pd
import pytest

import popcode as pc
from popcode.recordings import Recording

INFO = {
    "location": ["VISp", "VISp2/3", "VISpm", "left CA1", "VISp", "unknown"],
    "quality": ["good", "mua", "good", "good", "Noise", "good"],
    "snr": [1.0, 2, 3, 4, 5, 6],
}
RECORDING = Recording(pc.Spikes({unit: [1.0] for unit in range(10, 16)}, info=INFO))


@pytest.mark.parametrize(
    ("wanted", "units"),
    [
        (None, [10, 11, 12, 13, 15]),
        ("visp", [10, 11]),
        ("VIS*", [10, 11, 12]),
        (["VISpm", "CA1"], [12, 13]),
        (["VISp", "good"], [10]),
        (["snr>2", "snr<6"], [12, 13]),
        ("quality!=good", [11, 14]),
        ([14, 15], [14, 15]),
    ],
)
def test_neurons_are_chosen_by_area_quality_condition_and_label(wanted, units):
    part = RECORDING.select(wanted)
    assert part.spikes.units.tolist() == units
    assert sorted([*units, *part.left_out]) == list(range(10, 16))


def test_an_unknown_area_is_missing_and_a_wrong_one_is_named():
    assert RECORDING.areas.isna().tolist() == [False] * 5 + [True]
    assert Recording(pc.Spikes({0: [1]})).areas.isna().all()
    with pytest.raises(ValueError, match="Did you mean 'VISp'"):
        RECORDING.select("VSp")


def test_neos_spike_trains_keep_their_units_and_their_span():
    neo, ms = pytest.importorskip("neo"), pytest.importorskip("quantities").ms
    trains = [
        neo.SpikeTrain([500, 1500], units="ms", t_stop=2000, name="a", area="V1"),
        neo.SpikeTrain([0.25], units="s", t_stop=3, name="b", area="M1"),
    ]
    for spikes in (
        pc.read_spikes(trains),
        Recording(trains).spikes,
        pc.Spikes(dict(zip("ab", trains, strict=True))),
    ):
        assert spikes.times("a").tolist() == [0.5, 1.5]
        np.testing.assert_array_equal(spikes.bin(1000 * ms, 0, 3), [[1, 1], [1, 0], [np.nan, 0]])
    assert pc.Spikes.from_neo(trains).areas.to_dict() == {"a": "V1", "b": "M1"}
    assert pc.Spikes.from_events(pd.to_timedelta([500], "ms"), [1]).times(1).tolist() == [0.5]


@pytest.mark.parametrize(
    ("location", "area"),
    [
        ("brain_region: Thalamus; brain_subregion: N/A; hemisphere: left; coordinate_ap: 2.50", "Thalamus"),
        ('{"depth": 0.8, "area": "ALM 5"}', "ALM 5"),
        ("area: VISp,depth: 175", "VISp"),
        ("Primary visual area, layer 5", None),
        ("hemisphere: left; depth: 2", None),
        ("region: ; depth: 2", None),
    ],
)
def test_a_location_that_lists_facts_gives_its_area(location, area):
    spikes = pc.Spikes({0: [1], 1: [2]}, info={"location": [location, None]})
    assert spikes.areas.dropna().tolist() == [area or location]
