"""``popcode decode``."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .account import left_out_lines, reading_of, tell, unstable_lines
from .faults import without_bad_rows
from .option_groups import File, Reading, with_options
from .options import Folds, Jobs, Json, Refit, ReportFolder, Scheduler, Seed, cluster
from .output import print_json, print_table
from .overwrite import Overwrite
from .recipe import Recipe

if TYPE_CHECKING:
    import pandas as pd


@with_options("reading", Reading)
@with_options("recipe", Recipe)
def decode(
    file: File,
    reading: Reading,
    recipe: Recipe,
    out: ReportFolder = None,
    folds: Folds = 5,
    permutations: Annotated[
        int, typer.Option(min=0, help="Test against chance with this many shuffles.")
    ] = 0,
    refit: Refit = False,
    unordered: Annotated[
        bool,
        typer.Option("--unordered", help="The trials came in a random order, and the rows are not in it."),
    ] = False,
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Say how well a target can be decoded, by cross-validation."""
    import numpy as np

    from ..evaluation.cross_validation import cross_validate
    from ..evaluation.problem import indexable
    from ..io.report_folder import PAGE, check_report_folder
    from ..io.samples import select_samples

    if out is not None:  # before the work, as far as the names are known
        check_report_folder(
            out,
            [PAGE, "scores.csv", "predictions.csv", "neurons.csv"],
            reading.inputs(file, *recipe.files),
            overwrite,
        )
    samples = select_samples(file, reading.selection())
    samples.X = indexable(samples.X)
    unstable, samples = samples.unstable_units(), without_bad_rows(samples, recipe)
    decoder = recipe.build(samples)
    lines = reading_of(samples, recipe.kind_of(samples))
    tell([*lines, *left_out_lines(samples.left_out), *unstable_lines(unstable)], json)

    X, y = samples.X, np.asarray(samples.y)
    given: Any = {
        "cv": folds,
        "groups": samples.groups,
        "duration": samples.duration,
        "ordered": False if unordered else samples.ordered,
        "n_jobs": -1 if scheduler else jobs,
    }
    test = None
    with cluster(scheduler):
        result = cross_validate(decoder, X, y, **given)
        if permutations:
            from ..evaluation.permutation import permutation_test

            test = permutation_test(
                decoder, X, y, n_permutations=permutations, random_state=seed, refit=refit or None, **given
            )

    page = None
    if out is not None:
        from ..plots.report import write_report
        from .fit import fit_to

        page = write_report(
            out,
            result,
            decoder=fit_to(decoder, samples),
            X=X,
            y=y,
            duration=samples.duration,
            permutation=test,
            title=file.resolve().name,
            target=samples.target,
            notes=[*lines, *unstable_lines(unstable, len(unstable))],
            left_out=samples.left_out,
            settings=reading.in_words() | {"folds": folds},
            inputs=reading.inputs(file, *recipe.files),
            unit=samples.activity_unit if samples.are_traces else None,
            overwrite=overwrite,
        )

    by_target = result.scores_by_target(samples.target) if len(result.periods) > 1 else {}
    if json:
        facts: dict[str, Any] = {
            "target": samples.target,
            "period": samples.period,
            "duration": samples.usual_duration,
            "activity_unit": samples.activity_unit,
            "by_target": {name: _scores_as_json(scores) for name, scores in by_target.items()},
        }
        facts |= {"decoder": type(decoder).__name__, "report": page}
        facts |= {"p_value": test and test.p_value, "test": test and test.description}
        account = {
            "notes": lines,
            "neurons": samples.neurons,
            "left_out": samples.left_out,
            "unstable_units": unstable,
        }
        print_json(result.to_dict() | facts | account)
    else:
        _print_scores(result.scores, f"{type(decoder).__name__}, {result.split}", result.estimates)
        for name, scores in by_target.items() if len(by_target) > 1 else ():
            _print_scores(scores, f"{name} alone", result.estimates)
    if result.n_copies:
        tell(
            [f"{result.n_copies:,} rows are copies of others, and each stayed in its original's fold."], json
        )
    if test is not None and not test.reason:
        tell([f"p = {test.p_value:.3g}. {test.description}"], json)
    tell(filter(None, [result.reason, f"Wrote {page}." if page else None]), json)


def _scores_as_json(scores: "pd.DataFrame") -> dict[str, Any]:
    intervals = {name: list(ends) for name, ends in scores[["low", "high"]].iterrows()}
    return scores["value"].to_dict() | {"chance": scores["chance"].to_dict(), "interval": intervals}


def _print_scores(scores: "pd.DataFrame", title: str, estimates: dict[str, str]) -> None:
    rows = [
        (
            name.replace("_", " ") + (f" (of the {estimates[name]})" if name in estimates else ""),
            f"{value:.4g}",
            "" if math.isnan(low) else f"{low:.3g} to {high:.3g}",
            "" if math.isnan(chance) else f"{chance:.4g}",
        )
        for name, value, low, high, chance in scores.itertuples()
    ]
    print_table(["score", "held out", "95% interval", "chance"], rows, f"\n{title}")
