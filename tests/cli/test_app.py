import os
import subprocess
import sys

import pytest

from popcode.cli.app import COMMANDS
from popcode.core.checks import require


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done


def test_the_command_starts_without_heavy_imports():
    loaded = python("import sys, popcode.cli.app; print(*sys.modules)").stdout.split()
    assert not {"numpy", "pandas", "sklearn", "numba", "matplotlib"} & set(loaded)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(command, name):
    status, output, _ = command(name, "--help")
    assert status == 0 and f"popcode {name}" in output


SOFTMAX = (
    "import popcode as pc; print(pc.Posterior.from_log_likelihood(pc.Line(0, 1, 2), [0, 0]).probability)"
)


def test_compiling_is_announced_and_done_once(tmp_path):
    first, second = (python(SOFTMAX, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.stderr.count("compiling") == 1 and not second.stderr


def test_with_nowhere_to_keep_compiled_code():
    refuse = "import tempfile\ndef refuse(*a, **k): raise PermissionError\ntempfile.TemporaryFile = refuse\n"
    done = python(refuse + SOFTMAX)
    assert "[[0.5 0.5]]" in done.stdout and "compiling" in done.stderr


def test_a_missing_extra_is_named():
    with pytest.raises(ImportError, match=r"popcode\[cluster\]"):
        require("not_installed", "cluster")
