"""Writes the measured speeds into the docs, as tables and a chart."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

import matplotlib.pyplot as plt

from popcode.plots.style import BLACK, BLUE, save_figure, styled

from .harness import Figure, Result

DOCS = Path(__file__).parent.parent / "docs"
PACKAGES = ("numpy", "numba", "scikit-learn", "pynapple", "dynamax", "filterpy", "bcitoolbox", "torch")


def replace_section(name: str, lines: list[str]) -> None:
    """Put ``lines`` between the page's two markers of that name."""
    page, marker = DOCS / "performance.md", f"<!-- {name} -->"
    before, _, after = page.read_text(encoding="utf-8").split(marker)
    page.write_text("\n".join([before + marker, *lines, marker + after]), encoding="utf-8")


def table(header: list[str], rows: list[list[str]]) -> list[str]:
    return ["", *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), ""]


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def row(each: Result | Figure) -> list[str]:
    if isinstance(each, Figure):
        return [each.work, f"{rounded(each.value)} {each.unit}", "", ""]
    ratio = f"{rounded(each.ratio)}×" + (f" (target {each.target:.3g}×)" if each.target else "")
    return [each.work, f"{rounded(each.seconds * 1e3)} ms", each.peer, ratio]


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.partition(": ")[2] for line in lines if "model name" in line), platform.processor())
    packages = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    python = platform.python_version()
    return f"Measured on {os.cpu_count()} cores ({name}), with Python {python}, {packages}."


@styled()
def chart(results: list[Result]) -> None:
    figure, ax = plt.subplots(figsize=(11, 1 + 0.27 * len(results)), layout="constrained")
    names = [f"{each.work} · {each.peer}" for each in results]
    bars = ax.barh(names, [each.ratio for each in results], color=BLUE)
    ax.plot([each.target for each in results], names, "|", color=BLACK, markersize=13, mew=2, label="target")
    ax.bar_label(bars, [f"{rounded(each.ratio)}×" for each in results], padding=6, fontsize=8)
    ax.set(xscale="log", xlim=(1, 3000), xlabel="times faster than the peer", ylim=(len(names) - 0.4, -0.6))
    ax.tick_params(axis="y", labelsize=8)
    ax.legend(loc="lower right")
    save_figure(figure, DOCS / "figures" / "speed.png")


def write_page(results: dict[str, list[Result | Figure]]) -> None:
    lines = ["", machine()]
    for area, own in results.items():
        lines += [
            "",
            f"### {area.capitalize()}",
            *table(["work", "popcode", "peer", "speed-up"], list(map(row, own))),
        ]
    replace_section("speed", lines)
    chart(
        [
            each
            for own in results.values()
            for each in own
            if isinstance(each, Result) and (each.target or 0) > 1
        ]
    )
