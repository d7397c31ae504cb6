"""``popcode fuse``: a model's percepts for a table of estimates."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import Json, Seed
from .output import note, print_json

if TYPE_CHECKING:
    import pandas as pd

    from ..core.estimate import Estimate
    from ..fusion.model import FusionModel


def _number(help: str) -> Any:
    return typer.Option(help=help, show_default=False)


def fuse(
    file: Annotated[
        Path, typer.Argument(help="A table with the columns audio, audio_sd, visual and visual_sd.")
    ],
    model: Annotated[
        str | None,
        typer.Option(
            help="forced, segregation or ridge; or causal inference with averaging, selection or matching. "
            "By default: averaging with --p-common, ridge with --sigma-o, and otherwise forced."
        ),
    ] = None,
    p_common: Annotated[
        float | None, _number("Causal inference: the prior probability of one source.")
    ] = None,
    sigma_p: Annotated[list[float] | None, _number("The sd of the prior on a source.")] = None,
    mu_p: Annotated[list[float] | None, _number("The prior's mean; 0 by default.")] = None,
    sigma_o: Annotated[list[float] | None, _number("The ridge's sd across; 0 and inf are allowed.")] = None,
    sigma_d: Annotated[list[float] | None, _number("The ridge's sd along; inf by default.")] = None,
    audio_sd: Annotated[float | None, _number("One sd for every row, in place of the column.")] = None,
    visual_sd: Annotated[float | None, _number("One sd for every row, in place of the column.")] = None,
    cue: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further cue, in the columns NAME and NAME_sd.")
    ] = None,
    axis: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="One of several dimensions, such as x, y or time, in columns like audio_x and audio_x_sd. "
            "Give each of the prior's options once, or once for each axis.",
        ),
    ] = None,
    period: Annotated[
        float | None, _number("The estimates are angles with this period, such as 360.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write a .csv, .tsv or .parquet file, and not standard output.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Add a fusion model's percepts to a table of estimates.

    A blank estimate is an absent cue.
    """
    from ..io.csv_output import as_text
    from ..io.tables import read_table, write_table

    if axis and period is not None:
        raise ValueError("--period is for one dimension, and can't go with --axis.")
    for option, names in ("--axis", axis or []), ("--cue", ["audio", "visual", *(cue or [])]):
        if twice := [name for k, name in enumerate(names) if name.lower() in map(str.lower, names[:k])]:
            raise ValueError(f"{option} {twice[0]} would count those columns twice.")
    priors = {"sigma_p": sigma_p, "mu_p": mu_p, "sigma_o": sigma_o, "sigma_d": sigma_d}
    given: dict[str, Any] = {} if p_common is None else {"p_common": p_common}
    for name, values in priors.items():
        if values and len(values) not in (1, len(axis or [])):
            raise ValueError(
                f"Give {_options([name])} once, or once for each --axis, but not {len(values)} times."
            )
    given |= {name: values if len(values) > 1 else values[0] for name, values in priors.items() if values}
    chosen = _model(model, given, seed, period)
    table = read_table(file)
    for line in table.attrs["notes"]:
        note(line)
    sds = {"audio": audio_sd, "visual": visual_sd} | dict.fromkeys(cue or [])
    if period is None:
        suffixes = [f"_{name}" for name in axis or []] or [""]
        cues = [tuple(_estimate(table, name + each, sd) for each in suffixes) for name, sd in sds.items()]
        percepts = chosen.combine(*cues).to_frame(list(sds), axis)
    else:
        percepts = _on_circle(chosen, {name: _estimate(table, name, sd) for name, sd in sds.items()}, period)
    percepts = percepts.add_prefix("percept_")
    if taken := [name for name in percepts if name in table]:
        raise ValueError(
            f"{file} already has the column {taken[0]!r}. Remove or rename the earlier percepts."
        )
    result = table.join(percepts)
    where = (", ".join(axis) if axis else "a line") if period is None else f"a circle of period {period:g}"
    note(f"Fused {len(result):,} rows with {chosen}, on {where}.")
    if out:
        write_table(result, out, [file])
    if as_json:
        print_json({"model": type(chosen).__name__, "n_trials": len(result), "table": result.to_dict("list")})
    elif not out:
        as_text(result).to_csv(sys.stdout, index=False, lineterminator="\n")


def _model(name: str | None, given: dict[str, Any], seed: int, period: float | None) -> "FusionModel":
    from ..fusion.named import named_model

    name = name or ("averaging" if "p_common" in given else "ridge" if "sigma_o" in given else "forced")
    model = named_model(name)
    defaults, optional = model.parameters(), ["mu_p", *["sigma_p"] * (period is not None)]
    if unused := [each for each in given if each not in defaults]:
        raise ValueError(f"The model {name} has no {_options(unused)}; it takes {_options(list(defaults))}.")
    if missing := [
        each for each, value in (defaults | given).items() if value is None and each not in optional
    ]:
        raise ValueError(f"The model {name} needs {_options(missing)}.")
    return model.set_params(**given, **({"random_state": seed} if name == "matching" else {}))


def _options(names: list[str]) -> str:
    return ", ".join(f"--{name.replace('_', '-')}" for name in names)


def _estimate(table: "pd.DataFrame", sense: str, sd: float | None) -> "Estimate":
    from ..core.checks import near_names
    from ..core.estimate import Estimate

    def column(name: str, hint: str = "") -> "pd.Series":
        found = [each for each in table if str(each).lower().replace(" ", "_") == name.lower()]
        if len(found) != 1:
            raise ValueError(f"The table needs one column {name!r}{hint}. {near_names(name, table.columns)}")
        return table[found[0]]

    option = f", or the option --{sense}-sd" if sense in ("audio", "visual") else ""
    columns = column(sense), column(f"{sense}_sd", option) if sd is None else sd
    try:
        return Estimate(*columns)
    except ValueError as error:
        raise ValueError(f"In the {sense} estimates, {error}") from None


def _on_circle(model: "FusionModel", cues: dict[str, "Estimate"], period: float) -> "pd.DataFrame":
    """The percepts on a grid with two points to the narrowest sd, a bounded number of rows at a time."""
    import numpy as np
    import pandas as pd

    from ..core.estimate import Estimate
    from ..core.grids import Circle
    from ..fusion.ridge_grid import MAX_POINTS

    spreads = [value for name, value in model.parameters().items() if name.startswith("sigma") and value]
    narrowest = min([*spreads, *(cue.sd[~np.isnan(cue.mean)].min(initial=np.inf) for cue in cues.values())])
    circle = Circle(period, 360)
    if (n_points := 2 * period / narrowest) > MAX_POINTS:
        raise ValueError(
            f"On this circle each sd must be at least {2 * period / MAX_POINTS:.3g}, but got {narrowest:g}."
        )
    circle = Circle(period, max(circle.n, int(np.ceil(n_points))))
    n_rows = 2**22 // circle.n
    chunks = [slice(start, start + n_rows) for start in range(0, len(cues["audio"].mean), n_rows)]
    batches = [[Estimate(cue.mean[rows], cue.sd[rows]) for cue in cues.values()] for rows in chunks]
    percepts = [model.combine(*each, space=circle).to_frame(list(cues)) for each in batches]
    return pd.concat(percepts, ignore_index=True)
