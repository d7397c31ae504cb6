import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

from popcode import datasets
from popcode.datasets import sources


@pytest.fixture
def served(monkeypatch, tmp_path):
    """The bytes that a loopback server gives for each path, in place of the public host."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in files else 503)
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(sources, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("POPCODE_DATA_DIR", str(tmp_path))
        yield files
        server.shutdown()


def address(source):
    return f"/{source.repository}/{source.commit}/{source.path}"


@pytest.fixture
def originals(served, shared_data):
    for name, source in sources.SOURCES.items():
        copy = "files/licking.nwb" if name == "licking" else f"originals/{source.path.split('/')[-1]}"
        served[address(source)] = (shared_data / copy).read_bytes()
    return served


def test_a_failed_download_says_what_to_do(served, tmp_path):
    with pytest.raises(OSError, match=f"offline, get http.*data.mat on another, and put it in {tmp_path}"):
        datasets.load_mcgurk()


def test_a_changed_file_is_refused_and_not_kept(served, tmp_path):
    served[address(sources.SOURCES["mcgurk"])] = b"something else"
    with pytest.raises(ValueError, match="SHA256"):
        datasets.load_mcgurk()
    assert not list(tmp_path.iterdir())


def test_mcgurk_equals_the_table_and_is_downloaded_once(originals, shared_data):
    datasets.load_mcgurk()
    originals.clear()
    pd.testing.assert_frame_equal(
        datasets.load_mcgurk().trials, pd.read_csv(shared_data / "behavior/mcgurk.csv")
    )


def test_hand_velocity(originals, shared_data):
    data = datasets.load_hand_velocity()
    with np.load(shared_data / "recordings/hand_long.npz") as expected:
        np.testing.assert_array_equal(data.X, expected["X"])
        np.testing.assert_allclose(data.y, expected["y"], atol=1e-3)


def test_reaches_and_licking(originals):
    reaches, licking = datasets.load_reaches(), datasets.load_licking()
    assert (reaches.trains.shape, len(set(reaches.y))) == ((210, 61, 400), 7)
    assert (licking.X.shape, licking.duration) == ((175, 4), 2)
    assert licking.y.tolist() == licking.trials["type"].tolist()


def test_the_linear_track_has_place_cells_in_unbroken_runs(originals):
    data = datasets.load_linear_track()
    assert (data.X.shape[1], data.spikes.n_spikes) == (31, 28_829)
    assert np.abs(np.diff(data.y))[np.diff(data.groups) == 0].max() < 60
    assert max(abs(np.corrcoef(counts, data.y)[0, 1]) for counts in data.X.T if counts.any()) > 0.2


def test_a_labs_own_file_of_the_same_name_is_left_alone(originals, tmp_path):
    (tmp_path / "data.mat").write_text("the lab's")
    assert len(datasets.load_mcgurk().trials) == 16_800
    assert (tmp_path / "data.mat").read_text() == "the lab's"


def test_a_file_that_was_put_there_by_hand_is_used(served, shared_data, tmp_path):
    (tmp_path / "data.mat").write_bytes((shared_data / "originals/data.mat").read_bytes())
    assert datasets.fetch("mcgurk") == tmp_path / "data.mat"
