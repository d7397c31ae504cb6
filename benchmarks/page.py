"""Writes measurements into the manual's page on accuracy and speed."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

from .harness import Result

DOCS = Path(__file__).parent.parent / "docs"

# For each of the page's tables and each area, how the rows' "work, beside peer" start. None takes every row.
SHOWN = {
    "jobs": {"jobs": None},
    "speed": {
        "kernel": [
            "Poisson posterior, 36,000 × 200 on 180 points, 40% non-zero, beside pynapple",
            "Poisson posterior, 6,000 × 300 on 2,500 points, 4% non-zero, beside NumPy",
            "Textbook predict_proba, 100,000 × 200, 2 classes",
        ],
        "evaluation": ["corrected test through time, textbook"],
        "sequence": ["Sequence smoother, 10,000 bins, 180 points, beside"],
        "replay": ["Replay, 200 events"],
        "motor": ["Kalman live step, 192 channels, beside a state of 2"],
        "networks": ["MovementDecoder fit,", "MovementDecoder, 1,000 live steps, 192 channels, beside"],
        "observers": ["causal-inference fit of one person, pointing"],
    },
    "hippocampus": {
        "regimes": ["Two regimes, 50,000", "Two regimes, 20,000"],
        "clusterless": ["Clusterless, 60 s"],
    },
}
PEERS = {
    "jobs": ("numpy", "numba"),
    "speed": ("numpy", "scikit-learn", "pynapple", "mne", "dynamax", "filterpy", "torch", "bcitoolbox"),
    "hippocampus": ("non-local-detector", "jax"),
}


def replace_section(name: str, lines: list[str]) -> None:
    """Put ``lines`` between the page's two markers of that name."""
    page, marker = DOCS / "performance.md", f"<!-- {name} -->"
    before, _, after = page.read_text(encoding="utf-8").split(marker)
    page.write_text("\n".join([before + marker, *lines, marker + after]), encoding="utf-8")


def table(header: list[str], rows: list[list[str]]) -> list[str]:
    return ["", *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), ""]


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def row(result: Result) -> list[str]:
    unit, seconds = next(
        (each for each in [("s", 1), ("ms", 1e-3)] if result.seconds >= each[1]), ("µs", 1e-6)
    )
    work = result.work[0].upper() + result.work[1:]
    return [work, f"{rounded(result.seconds / seconds)} {unit}", result.peer, f"{rounded(result.ratio)}×"]


def machine(packages: tuple[str, ...]) -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.partition(": ")[2] for line in lines if "model name" in line), platform.processor())
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return f"On {os.cpu_count()} cores ({name}), with Python {platform.python_version()}, {versions}."


def write_table(name: str, results: list[Result]) -> None:
    rows = table(["work", "popcode", "peer", "speed-up"], list(map(row, results)))
    replace_section(name, [*rows, machine(PEERS[name]), ""])
