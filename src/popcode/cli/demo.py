"""``popcode demo``."""

from inspect import signature
from pathlib import Path
from typing import Annotated

import typer

from .options import Json, Seed
from .output import print_json, print_table

# Each is drawn by `popcode.lecture.plot_NAME`.
FIGURES = (
    "population-code",
    "left-or-right",
    "ridge-prior",
    "ventriloquism",
    "tracking",
    "two-likelihoods",
    "reaching",
)


def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="The folder for the figures.")
    ] = Path("popcode-demo"),
    format: Annotated[str, typer.Option(help="The figures' format: png, pdf or svg.")] = "png",
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Run the whole chain on simulated populations, and draw it."""
    from matplotlib import pyplot

    from .. import lecture
    from ..core.checks import check_option
    from ..core.jobs import track
    from ..plots.style import save_figure

    check_option("--format", format, ("png", "pdf", "svg"))
    pyplot.switch_backend("agg")
    results, paths = {}, []
    for number, name in enumerate(track(FIGURES, len(FIGURES), "Simulating and decoding"), 1):
        plot = getattr(lecture, f"plot_{name.replace('-', '_')}")
        slide = plot(random_state=[seed, number]) if "random_state" in signature(plot).parameters else plot()
        results[name] = slide.results
        paths.append(out / f"{number}-{name}.{format}")
        save_figure(slide, paths[-1])
        pyplot.close(slide)

    if json:
        print_json({"results": results, "figures": paths})
        return
    rows = [
        ("" if i else path.name, measure, f"{value:.2f}")
        for path, part in zip(paths, results.values(), strict=True)
        for i, (measure, value) in enumerate(part.items())
    ]
    print_table(("Figure", "Measure", "Value"), rows)
    print(f"\nErrors and accuracies are on held-out trials. The figures are in {out.resolve()}")
