import signal
import subprocess
import sys

import pytest

from popcode.io.atomic import atomic_write


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "result.csv"
    path.write_text("old")
    return path


def test_a_finished_write_replaces_the_file_and_keeps_its_mode(old):
    old.chmod(0o640)
    with atomic_write(old) as temporary:
        assert temporary.suffix == ".csv"
        temporary.write_text("new")
        assert old.read_text() == "old"
    assert old.read_text() == "new"
    assert old.stat().st_mode & 0o777 == 0o640
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interrupted_write_leaves_the_old_file_and_no_litter(old, error):
    with pytest.raises(type(error)), atomic_write(old) as temporary:
        temporary.write_text("half")
        raise error
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_an_input_is_never_replaced_under_any_name(old, tmp_path):
    link = tmp_path / "link.csv"
    link.symlink_to(old)
    for output, source in [(old, old), (link, old), (old, link), (old, tmp_path)]:
        with pytest.raises(ValueError, match="would replace the input"), atomic_write(output, [source]):
            pass
    assert old.read_text() == "old"


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(ValueError, match="folder"), atomic_write(tmp_path):
        pass


def test_missing_folders_are_made(tmp_path):
    with atomic_write(tmp_path / "a" / "b.txt", [tmp_path]) as temporary:
        temporary.write_text("new")
    assert (tmp_path / "a" / "b.txt").read_text() == "new"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
def test_a_process_that_is_told_to_end_leaves_no_litter(old):
    code = (
        "import signal, sys; from popcode.io.atomic import atomic_write\n"
        "with atomic_write(sys.argv[1]) as path:\n"
        "    path.write_text('half'); signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", code, old]).returncode == -signal.SIGTERM
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "old")


def test_a_write_leaves_the_signals_as_they_were(old):
    before = signal.getsignal(signal.SIGTERM)
    with atomic_write(old) as temporary:
        temporary.write_text("new")
    assert signal.getsignal(signal.SIGTERM) == before
