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
    from ..observers.observer import Observer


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
        str,
        typer.Option(
            help="The models to compare. The last three are causal inference. There are also criterion, "
            "and the papers' own: kording, acerbi, lindborg, liu, or with a strategy, liu-matching."
        ),
    ] = "forced, segregation, ridge, averaging, selection, matching",
    choices: Annotated[
        str | None,
        typer.Option(
            help="Every possible report, such as -10,0,10; categories in order, such as G,D,B; or "
            "'continuous'. By default, reports that take few values are taken to be the choices."
        ),
    ] = None,
    boundary: Annotated[float | None, typer.Option(help="Where two choices part, if not at 0.")] = None,
    n_intervals: Annotated[
        int, typer.Option(min=1, max=2, help="Stimuli that a two-choice trial compares.")
    ] = 1,
    period: Annotated[float | None, typer.Option(help="If the stimuli are angles, their period.")] = None,
    prior: Annotated[str | None, typer.Option(help="normal (the default) or peaked.")] = None,
    noise: Annotated[str | None, typer.Option(help="constant (the default), eccentric or cosine.")] = None,
    recalibration: Annotated[
        str | None,
        typer.Option(help="Shift later sounds toward each light: disparity, or causal to weigh it."),
    ] = None,
    veridical: Annotated[
        bool, typer.Option("--veridical", help="Fit no offset, gain or bias unless it is in --free.")
    ] = False,
    separately: Annotated[
        bool, typer.Option("--separately", help="Score a trial's reports one by one.")
    ] = False,
    lapse_range: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Where a continuous lapse lands.")
    ] = None,
    fix: Annotated[list[str] | None, _repeated("NAME=VALUE", "Fix a parameter, such as mu_p=0.")] = None,
    free: Annotated[list[str] | None, _repeated("NAME", "Free a parameter, such as sigma_motor.")] = None,
    by: Annotated[list[str] | None, _repeated("NAME=COLUMN", "Let a parameter differ by a column.")] = None,
    readout: Annotated[
        str | None,
        typer.Option(help="What the choices' boundaries cut: estimate (the default), posterior or side."),
    ] = None,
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
    from ..core.checks import listed
    from ..core.grids import Circle
    from ..io.tables import read_table, write_table
    from ..observers import compare_observers, optimality_test, psychometric_fits, standard_observers
    from ..observers.trials import check_table, unused_columns, usual_name

    table = read_table(file)
    for line in table.attrs["notes"]:
        note(line)
    trials = check_table(table.rename(columns=usual_name))
    taken = _choices(choices, trials)
    settings: dict[str, Any] = {
        "prior": prior,
        "noise": noise,
        "recalibration": recalibration,
        "readout": readout,
    }
    settings |= {
        "boundary": boundary,
        "lapse_range": lapse_range,
        "space": None if period is None else Circle(period),
    }
    settings |= {"veridical": veridical or None, "joint": False if separately else None}
    observers = standard_observers(
        [name.strip() for name in models.split(",")],
        taken,
        parameters={**_pairs("--fix", fix), **dict.fromkeys(free or [])},
        by=_pairs("--by", by),
        n_starts=starts,
        random_state=seed,
        **{name: value for name, value in settings.items() if value is not None},  # or else a paper's own
    )
    _describe(next(iter(observers.values())), trials)
    if unused := unused_columns(
        trials, [cv or "", *(name for each in observers.values() for name in each._columns())]
    ):
        note(f"Not using the columns {listed(unused, 30)} (see --by).")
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
    if comparison.table[["subject", "model"]].nunique().min() > 1:
        tables["group"] = comparison.group().reset_index()
    if _is_left_or_right(trials, taken):
        tables["psychometric"] = psychometric_fits(trials, taken, n_intervals=n_intervals)
        tables["optimality"] = optimality_test(trials, taken)
    tables = {name: each for name, each in tables.items() if len(each) or name == "parameters"}
    if out:
        for name, each in tables.items():
            write_table(each, out / f"{name}.csv", [file])
        _draw(comparison, trials, tables, out)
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
    """The choices that were given or that the reports show."""
    import pandas as pd

    from ..core.checks import listed
    from ..observers.responses import few_values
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
    return choices


def _describe(observer: "Observer", trials: "pd.DataFrame") -> None:
    """Say how the reports are read."""
    from ..observers.reading import read_responses
    from ..observers.responses import ChoiceReports
    from ..observers.trials import position_reports

    if isinstance(responses := read_responses(observer, trials), ChoiceReports):
        edges = ", ".join(f"{edge:g}" for edge in responses.edges if abs(edge) < float("inf"))
        note(
            f"Reading the reports as the choices {list(responses.choices)}, with boundaries at {edges} "
            "(see --choices)."
        )
    elif position_reports(trials):
        note("Reading the reports as continuous (see --choices).")


def _is_left_or_right(trials: "pd.DataFrame", choices: Any) -> bool:
    import numpy as np

    from ..observers.trials import answered, stimulus_positions

    stimuli = stimulus_positions(trials)[answered(trials)[:2]]
    return np.shape(choices) == (2,) and stimuli.size > 0 and not np.isnan(stimuli).any()


def _recovery(
    comparison: "ObserverComparison", trials: "pd.DataFrame", **settings: Any
) -> dict[str, "pd.DataFrame"]:
    from ..observers.recovery import recover_models, recover_parameters
    from ..observers.trials import split_subjects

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
        "\nEach model's share of people, with its 95% interval": tables.get("group"),
        f"\nParameters of {best}": own,
        "\nMeasured and optimal thresholds and weights": tables.get("optimality"),
        f"\nRecovery of {best}'s parameters": tables.get("parameter_recovery"),
        "\nShare of simulations in which BIC chose each model": tables.get("model_recovery"),
    }
    for title, table in shown.items():
        if table is not None:
            print_table(list(table), table.itertuples(index=False), title)


def _draw(
    comparison: "ObserverComparison", trials: "pd.DataFrame", tables: dict[str, "pd.DataFrame"], folder: Path
) -> None:
    """The figures of the whole group, and each person's reports beside their best model."""
    from matplotlib import pyplot

    from ..observers.summaries import disparity_curves, psychometric_curves, report_histograms
    from ..observers.trials import split_subjects
    from ..plots import behavior as plots
    from ..plots.style import literal, save_figure

    def save(ax: Any, *name: object, title: str = "") -> None:
        ax.figure.suptitle(literal(title), x=0.01, ha="left", fontsize="medium")
        parts = (re.sub(r"\W+", "_", str(each))[:40] for each in name if each != "")
        save_figure(ax.figure, folder / f"{'-'.join(parts)}.png")
        pyplot.close(ax.figure)

    pyplot.switch_backend("agg")
    save(plots.plot_observer_comparison(comparison), "comparison")
    if "group" in tables:
        save(plots.plot_group(tables["group"].set_index("model")), "group")
    if "optimality" in tables:
        save(plots.plot_optimality(tables["optimality"])[0], "optimality")
    best = comparison.differences().idxmin(axis=1)
    for number, (subject, own) in enumerate(split_subjects(trials).items(), 1):
        fit, title = comparison.fits[subject, best[subject]], f"Subject {subject}: {best[subject]}"
        stem, curves = (f"{number:02}", subject), disparity_curves(fit, own)
        if _is_left_or_right(own, fit.choices):
            save(
                plots.plot_psychometric(psychometric_curves(fit, own))[0, 0],
                *stem,
                "psychometric",
                title=title,
            )
        elif len(histograms := report_histograms(fit, own)):
            for level in plots.distinct_levels(histograms):
                axes = plots.plot_report_histograms(histograms, level=level)
                save(axes[0, 0], *stem, "reports", level, title=f"{title}, {level}" if level else title)
        if (curves["report"] != "report_common").any():
            save(plots.plot_bias(curves), *stem, "bias", title=title)
        if (curves["report"] == "report_common").any():
            save(plots.plot_same_rate(curves), *stem, "same", title=title)
