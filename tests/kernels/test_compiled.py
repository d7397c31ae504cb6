"""The compile cache, seen from fresh processes on a copy of the kernels."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from popcode import kernels

LOOP = """
from .compiled import compiled
from .constant import STEP

@compiled
def advance(x):
    return x + STEP
"""


@pytest.fixture
def advance(tmp_path):
    folder = tmp_path / "copied"
    shutil.copytree(Path(kernels.__file__).parent, folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "loop.py").write_text(LOOP)

    def run(step, before=""):
        (folder / "constant.py").write_text(f"STEP = {step}")
        script = f"{before}\nfrom copied.loop import advance\nprint(advance(1))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DISABLE_JIT": "0"}
        return int(subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path, env=environment))

    return run


def test_a_changed_constant_in_another_file_is_compiled_anew(advance, tmp_path):
    assert advance(1) == 2
    assert list(tmp_path.glob("cache/**/*.nbc"))
    assert advance(5) == 6


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_cache_that_cannot_be_written_is_done_without(advance):
    assert advance(1, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8))") == 2


def test_decoding_runs_with_the_compiler_turned_off():
    script = (
        "import numpy as np, popcode as pc; circle, y = pc.Circle(360, 12), np.arange(90) * 20.0 % 360;"
        "X = pc.Population(pc.VonMisesTuning.tile(circle, 6)).sample(y, random_state=0);"
        "print(pc.SequenceDecoder(pc.ContinuousDecoder(circle, cv=2)).fit(X, y).score(X, y))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}
    )
    assert float(output) > 0.9


def test_compiled_code_lives_in_one_folder():
    package, uses_numba = Path(kernels.__file__).parents[1], re.compile("@compiled|import numba|from numba")
    folders = {
        path.parent.name for path in package.rglob("*.py") if uses_numba.search(path.read_text("utf-8"))
    }
    assert folders == {"kernels"}
