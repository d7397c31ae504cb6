"""``popcode demo``."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Json, Seed
from .output import print_json, print_table


def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="The folder for the figures.")
    ] = Path("popcode-demo"),
    format: Annotated[str, typer.Option(help="The figures' format: png, pdf or svg.")] = "png",
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Run the whole chain on simulated populations, and draw it."""
    import numpy as np

    from ..core.checks import check_option
    from ..core.jobs import track
    from ..plots.style import save_figure
    from .lessons import LESSONS

    check_option("--format", format, ("png", "pdf", "svg"))
    results, paths = {}, []
    for number, name in enumerate(track(LESSONS, len(LESSONS), "Simulating and decoding"), 1):
        figure, results[name] = LESSONS[name](np.random.default_rng([seed, number]))
        paths.append(out / f"{number}-{name}.{format}")
        save_figure(figure, paths[-1])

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
