"""An event's figure shows its spikes and its posterior, and the report has every event."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import popcode as pc

T_MAZE = pc.Track([[0, 0], [0, 60], [-40, 60], [40, 60]], [[0, 1], [1, 2], [1, 3]], spacing=10.0)
SPACES = [pc.Line(0, 1, 12), pc.Circle(360, 12), T_MAZE, pc.Arena(np.ones((2, 8)))]


def sweep(space):
    """Cell k has its field on point k, and they fire in turn."""
    decoder = pc.ContinuousDecoder.from_tuning_curves(20 * np.eye(space.size), space)
    return decoder, pc.Spikes({k: [0.005 + 0.01 * k] for k in range(space.size)})


@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
def test_the_raster_is_in_the_order_of_the_fields(space):
    event, empty = pc.replay.decode_events(*sweep(space), [0, 0.5], [0.08, 0.6])
    raster, below = pc.plots.plot_event(event, axes=Figure().subplots(2))
    spikes = np.array(raster.collections[0].get_segments()).mean(axis=1)
    np.testing.assert_allclose(spikes, np.column_stack([5 + 10 * np.arange(8), np.arange(8)]))
    assert len(below.lines) == 1
    assert not pc.plots.plot_event(empty, axes=Figure().subplots(2))[1].lines


def test_an_arena_is_colored_where_the_event_went():
    (event,) = pc.replay.decode_events(*sweep(SPACES[3]), [0], [0.08])
    below = pc.plots.plot_event(event, axes=Figure().subplots(2))[1]
    opacity = below.collections[-1].get_array()[..., 3]  # (y, x)
    np.testing.assert_allclose(opacity, [[1, 0.07]] * 8, atol=0.01)


def test_the_report_draws_the_best_events_and_keeps_text_as_text(tmp_path):
    arguments = sweep(SPACES[0])
    events = pc.replay.score_events(*arguments, [0.5, 0, 0.7], [0.6, 0.12, 0.8], 99)
    page = pc.plots.write_replay_report(tmp_path, events, *arguments, max_figures=2, title="<b>").read_text()
    assert "<b>" not in page
    assert "1 of 3 events (33%) beat the time and cell shuffles at p ≤ 0.05, which chance" in page
    assert page.index("Event 1, at 0.000 s: p = 0.01") < page.index("Event 0, at 0.500 s: p = 1")
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == ["p_values", "rank_1", "rank_2"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "events.csv")["evidence"], events["evidence"])
