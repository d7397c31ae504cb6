"""``--track``, the files that it reads, and the report of a maze."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import popcode as pc
from popcode.io import predictions
from popcode.io.mazes import segments_of


@pytest.fixture
def session(here, w_maze, run_maze):
    X, y, _ = run_maze(1000, seed=1)
    np.savez("session.npz", X=X, y=y, duration=0.1)
    segments_of(w_maze).to_csv("maze.csv", index=False)
    return X, y


def test_a_track_is_read_from_any_of_its_files(here, w_maze):
    segments_of(w_maze).rename(columns=str.upper).iloc[:, ::-1].to_csv("named.csv", index=False)
    np.savetxt("bare.txt", segments_of(w_maze))
    np.savez("maze.npz", nodes=w_maze.nodes, edges=w_maze.edges, other=[1])
    savemat("maze.mat", {"maze": {"nodes": w_maze.nodes, "edges": w_maze.edges + 1.0}})
    pc.save(w_maze, "maze.h5")
    for name in "named.csv", "bare.txt", "maze.npz", "maze.mat", "maze.h5":
        assert pc.io.read_maze(name, 4) == w_maze
    assert pc.io.read_maze("maze.h5") == w_maze and pc.io.read_maze("maze.h5", 1).spacing == 1
    (segments_of(w_maze) / 100).to_csv("meters.csv", index=False)
    assert pc.io.read_maze("meters.csv").spacing == 0.015


def test_a_proposed_track_is_shown_and_can_be_given_back(session, run, here, w_maze):
    facts = run("decode session.npz --track auto --spacing 4 --folds 2 --permutations 20 --out report --json")
    assert "Track of 3 arms" in facts["notes"][-1] and facts["median_error"] < 8 and facts["p_value"] < 0.06
    assert {"maze.png", "path.png", "posterior.png"} <= {each.name for each in (here / "report").iterdir()}
    assert "along the maze" in (here / "report/report.html").read_text("utf-8")
    assert pc.io.read_maze("report/track.csv").length == pytest.approx(w_maze.length, rel=0.06)


def test_a_decoder_is_fitted_on_a_track_and_predicts_on_it(session, run, w_maze, monkeypatch):
    run("fit session.npz --track maze.csv --spacing 4 --decoder sequence --out model.h5")
    assert pc.load("model.h5").space_ == w_maze
    run("predict model.h5 session.npz --out short.csv")
    monkeypatch.setattr(predictions, "LONG_RUN", 100)
    run("predict model.h5 session.npz --out long.csv")
    table = pd.read_csv("short.csv")
    pd.testing.assert_frame_equal(table, pd.read_csv("long.csv"))
    estimates = table[["prediction_0", "prediction_1"]].to_numpy()
    np.testing.assert_allclose(w_maze.project(estimates), estimates, atol=1e-6)
    assert w_maze.distance(estimates, session[1]).mean() < 4 and table["sd"].mean() < 6


def test_a_missing_arm_is_pointed_out(session, run, w_maze):
    segments_of(w_maze)[:3].to_csv("part.csv", index=False)
    assert "Does it lack an arm?" in run("fit session.npz --track part.csv --noise poisson --out model.h5")


def test_an_arena_is_the_floor_of_the_positions(session, run):
    run("fit session.npz --track arena --spacing 5 --out model.h5")
    assert pc.load("model.h5").space_.distance([0, 68], [30, 68]) > 140


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--track nowhere.csv", "no file or folder nowhere.csv"),
        ("--track session.npz", "needs the arrays nodes and edges"),
        ("--track nodes.csv", "needs the columns x0, y0, x1, y1"),
        ("--track apart.csv", "disconnected"),
        ("--track meters.csv", "other units"),
        ("--track maze.csv --spacing 0", "spacing must"),
        ("--track maze.csv --decoder kalman", "knows no walls"),
        ("--track maze.csv --period 360", "x and y"),
        ("--spacing 2", "needs --track"),
        ("--track maze.h5 --out maze.h5", "maze.h5"),
    ],
)
def test_bad_tracks(options, message, session, refusal, w_maze):
    pd.DataFrame(w_maze.nodes, columns=["x", "y"]).to_csv("nodes.csv", index=False)
    segments_of(w_maze).drop(1).to_csv("apart.csv", index=False)
    (segments_of(w_maze) / 100).to_csv("meters.csv", index=False)
    pc.save(w_maze, "maze.h5")
    assert message in refusal(f"fit session.npz --out model.h5 {options}")
    assert pc.load("maze.h5") == w_maze
