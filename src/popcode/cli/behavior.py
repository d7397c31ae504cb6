"""``popcode behavior``: fit and compare the fusion models on a table of people's reports."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import Jobs, Json, Scheduler, Seed, cluster
from .output import note, print_json, print_table

if TYPE_CHECKING:
    import pandas as pd

    from ..observers.comparison import ObserverComparison


def _repeated(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} May be repeated.")


def behavior(
    file: Annotated[
        Path,
        typer.Argument(
            help="A table with one row a trial: audio, visual, and any of report_audio, report_visual and "
            "report_common. It may have subject, audio_level and visual_level."
        ),
    ],
    models: Annotated[
        str, typer.Option(help="The models to compare. The last three are causal inference.")
    ] = "forced, segregation, ridge, averaging, selection, matching",
    choices: Annotated[
        str | None,
        typer.Option(
            help="Every possible report, such as -10,0,10; categories in order, such as G,D,B; or "
            "'continuous'. By default, reports that take few values are taken to be the choices."
        ),
    ] = None,
    lapse_range: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Where a continuous lapse lands.")
    ] = None,
    fix: Annotated[list[str] | None, _repeated("NAME=VALUE", "Fix a parameter, such as mu_p=0.")] = None,
    free: Annotated[list[str] | None, _repeated("NAME", "Free a parameter, such as audio_gain.")] = None,
    by: Annotated[list[str] | None, _repeated("NAME=COLUMN", "Let a parameter differ by a column.")] = None,
    readout: Annotated[
        str, typer.Option(help="What the choices' boundaries cut: estimate or posterior.")
    ] = "estimate",
    cv: Annotated[
        str | None, typer.Option(help="Cross-validate: a number of folds, 'conditions', or a column.")
    ] = None,
    intervals: Annotated[
        bool, typer.Option("--intervals", help="Add 95% intervals to the parameters.")
    ] = False,
    recover: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="Simulate each of the first person's fits N times, and refit."),
    ] = 0,
    starts: Annotated[int, typer.Option(min=1, help="Searches for each maximum.")] = 4,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="Write tables and figures here.")
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Fit and compare fusion models on each person's reports."""
    from ..io.tables import read_table, write_table
    from ..observers.comparison import compare_observers, standard_observers
    from ..observers.trials import check_table, usual_name

    table = read_table(file)
    for line in table.attrs["notes"]:
        note(line)
    trials = check_table(table.rename(columns=usual_name))
    taken = _choices(choices, trials)
    observers = standard_observers(
        [name.strip() for name in models.split(",")],
        taken,
        parameters={**_pairs("--fix", fix), **dict.fromkeys(free or [])},
        by=_pairs("--by", by),
        lapse_range=lapse_range,
        readout=readout,
        n_starts=starts,
        random_state=seed,
    )
    with cluster(scheduler):
        folds = int(cv) if cv and cv.isdecimal() else cv
        comparison = compare_observers(observers, trials, cv=folds, random_state=seed, n_jobs=jobs)
        tables = {
            "summary": comparison.summary().reset_index(),
            "fits": comparison.table,
            "parameters": comparison.parameters(0.95 if intervals else None, n_jobs=jobs),
        }
        if recover:
            tables |= _recovery(comparison, trials, n_repeats=recover, random_state=seed, n_jobs=jobs)
    if out:
        for name, each in tables.items():
            write_table(each, out / f"{name}.csv", [file])
        _draw(comparison, trials, out)
        note(f"Wrote tables and figures to {out}.")
    for fit in comparison.table.itertuples():
        if fit.notes:
            note(f"Subject {fit.subject}, {fit.model}: {fit.notes}")
    if as_json:
        head = {
            "n_trials": len(trials),
            "choices": taken,
            "criterion": comparison.criterion,
            "best": tables["summary"]["model"][0],
        }
        print_json(head | {name: each.to_dict("records") for name, each in tables.items()})
    else:
        _print(tables, comparison.criterion)


def _pairs(option: str, given: list[str] | None) -> dict[str, Any]:
    pairs = [each.partition("=") for each in given or []]
    for name, _, value in pairs:
        if not value:
            raise ValueError(f"{option} takes a parameter's name, '=' and a value, but got {name!r}.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _choices(given: str | None, trials: "pd.DataFrame") -> Any:
    """The choices that were given or that the reports show, with a note of that reading."""
    import pandas as pd

    from ..core.checks import listed
    from ..observers.responses import choice_reports, few_values
    from ..observers.trials import position_reports

    reports = position_reports(trials)
    choices: Any = given
    if given is None and reports:
        values = pd.concat(reports, ignore_index=True)
        numbers = pd.to_numeric(values, errors="coerce")
        if numbers.isna().any():
            raise ValueError(
                f"Reports must be numbers, but there are {listed(values[numbers.isna()].unique())}. If these "
                "are categories, list them in --choices, in their order along one axis."
            )
        choices = few_values(numbers.astype(float))
    elif given not in (None, "continuous"):
        words = pd.Series(str(given).split(",")).str.strip()
        numbers = pd.to_numeric(words, errors="coerce")
        choices = (words if numbers.isna().any() else numbers).tolist()
    if isinstance(choices, list):
        edges = ", ".join(f"{edge:g}" for edge in choice_reports(choices).edges[1:-1])
        note(f"Reading the reports as the choices {choices}, with boundaries at {edges} (see --choices).")
    elif reports:
        note("Reading the reports as continuous (see --choices).")
    return choices


def _recovery(
    comparison: "ObserverComparison", trials: "pd.DataFrame", **settings: Any
) -> dict[str, "pd.DataFrame"]:
    from ..observers.comparison import split_subjects
    from ..observers.recovery import recover_models, recover_parameters

    subject, own = next(iter(split_subjects(trials).items()))
    truths = {model: fit for (person, model), fit in comparison.fits.items() if person == subject}
    estimates = recover_parameters(truths[comparison.summary().index[0]], own, **settings)
    spread = estimates.groupby(["parameter", "true"], sort=False)["estimate"].agg(["median", "min", "max"])
    return {
        "parameter_recovery": spread.reset_index(),
        "model_recovery": recover_models(truths, own, **settings).reset_index(),
    }


def _print(tables: dict[str, "pd.DataFrame"], criterion: str) -> None:
    best, parameters = tables["summary"]["model"][0], tables["parameters"]
    own = parameters[parameters["model"] == best].drop(columns="model")
    if "low" not in own:  # without intervals, each person fits on a line
        own = own.pivot_table("estimate", "subject", "parameter", sort=False).reset_index()
    shown = {
        f"Scores summed over subjects, best {criterion} first": tables["summary"].round(1).astype(str),
        f"\nParameters of {best}": own,
        f"\nRecovery of {best}'s parameters": tables.get("parameter_recovery"),
        "\nShare of simulations in which BIC chose each model": tables.get("model_recovery"),
    }
    for title, table in shown.items():
        if table is not None:
            print_table(list(table), table.itertuples(index=False), title)


def _draw(comparison: "ObserverComparison", trials: "pd.DataFrame", folder: Path) -> None:
    """The comparison, and each person's reports beside their best model."""
    from matplotlib import pyplot

    from ..observers.comparison import split_subjects
    from ..observers.summaries import disparity_curves, report_histograms
    from ..plots import behavior as plots
    from ..plots.style import literal, save_figure

    def save(ax: Any, name: str, title: str = "") -> None:
        ax.figure.suptitle(literal(title), x=0.01, ha="left", fontsize="medium")
        save_figure(ax.figure, folder / f"{name}.png")
        pyplot.close(ax.figure)

    pyplot.switch_backend("agg")
    save(plots.plot_observer_comparison(comparison), "comparison")
    best = comparison.differences().idxmin(axis=1)
    for number, (subject, own) in enumerate(split_subjects(trials).items(), 1):
        fit, title = comparison.fits[subject, best[subject]], f"Subject {subject}: {best[subject]}"
        stem = f"{number:02}-" + re.sub(r"\W+", "_", str(subject))[:40]
        histograms, curves = report_histograms(fit, own), disparity_curves(fit, own)
        if len(histograms):
            save(plots.plot_report_histograms(histograms)[0, 0], f"{stem}-reports", title)
        if (curves["report"] != "report_common").any():
            save(plots.plot_bias(curves), f"{stem}-bias", title)
        if (curves["report"] == "report_common").any():
            save(plots.plot_same_rate(curves), f"{stem}-same", title)
