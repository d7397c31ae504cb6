import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real recordings, which are not part of this repository."""
    folder = os.environ.get("POPCODE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("POPCODE_TEST_DATA names no folder of real recordings")
    return Path(folder)


@pytest.fixture
def command(capsys):
    """Run ``popcode ARGUMENTS`` in this process, and return its exit status, output and errors."""
    from popcode.cli.app import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return run
