"""``popcode timecourse``."""

from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .account import left_out_lines, reading_of, tell
from .faults import without_bad_rows
from .option_groups import File, Reading, option, with_options
from .options import Folds, Json, Refit, ReportFolder, Scheduler, Seed, cluster
from .output import print_json, print_table
from .overwrite import Overwrite
from .recipe import Recipe

if TYPE_CHECKING:
    from ..evaluation import AreaDecoding

_BIN_WIDTH = 0.05
_MANY_FITS = 500  # these take about twice as long as it takes processes to start


@with_options(
    "reading", Reading, only={each.name for each in fields(Reading)} - {"duration", "units", "absent"}
)
@with_options("recipe", Recipe, only={"kind", "noise", "prior", "robust"})
def timecourse(
    file: File,
    reading: Reading,
    recipe: Recipe,
    step: Annotated[
        float | None, option("SECONDS", "From one bin to the next; by default their width.")
    ] = None,
    areas: Annotated[
        str | None, option("A,B", "The areas to decode, each with its layers; all is every neuron together.")
    ] = None,
    min_neurons: Annotated[int, typer.Option(min=1, help="Leave out the areas with fewer neurons.")] = 5,
    generalize: Annotated[
        bool, typer.Option("--generalize", help="Also train in each bin and test in every other.")
    ] = False,
    out: ReportFolder = None,
    folds: Folds = 5,
    permutations: Annotated[int, typer.Option(min=0, help="Permutations of the test against chance.")] = 1000,
    correction: Annotated[
        str,
        option(
            "max|cluster", "Correct for all bins and areas by the best bin (the default) or by stretches."
        ),
    ] = "max",
    scoring: Annotated[
        str | None, option("NAME", "The score, such as balanced_accuracy; accuracy or r2 by default.")
    ] = None,
    refit: Refit = False,
    seed: Seed = 0,
    jobs: Annotated[
        int | None,
        option("N", "Processes to work in; by default one for each core, unless the job is small."),
    ] = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Decode each brain area through time around an event.

    Give the --target and the --window. Bins are 0.05 s unless --bin says otherwise.
    """
    from ..evaluation.areas import columns_by_area, decode_areas
    from ..evaluation.chance import ChanceTest
    from ..evaluation.temporal import BinAnalysis
    from ..io.report_folder import PAGE, check_report_folder
    from ..io.samples import select_trial_bins

    if out is not None:
        check_report_folder(out, [PAGE, "summary.csv", "time_courses.csv"], reading.inputs(file), overwrite)
    bins = without_bad_rows(select_trial_bins(file, reading.selection(), _BIN_WIDTH, step), recipe)
    columns = columns_by_area(bins, areas and [each.strip() for each in areas.split(",")], min_neurons)
    lines = reading_of(bins, recipe.kind_of(bins))
    tell([*lines, *left_out_lines(bins.left_out)], json)

    if jobs is None:
        jobs = -1 if scheduler or len(columns) * len(bins.centers) * folds > _MANY_FITS else 1
    test = ChanceTest.if_asked(permutations, seed, "auto", None, refit or None, folds, jobs, True)
    analysis = BinAnalysis(bins.centers, scoring, test, correction, jobs, True)
    with cluster(scheduler):
        result = decode_areas(recipe.build(bins), bins, columns, analysis, folds, generalize)
    page = None
    if out is not None:
        from ..plots.report import write_area_report

        page = write_area_report(
            out,
            result,
            title=file.resolve().name,
            notes=lines,
            settings=reading.in_words() | {"folds": folds, "seed": seed},
            inputs=reading.inputs(file),
            overwrite=overwrite,
        )

    course = result.any_course
    if json:
        print_json(_as_json(result) | {"report": page, "notes": lines, "left_out": bins.left_out})
    else:
        summary = result.summary()
        header = [name.replace("_", " ") for name in ("area", *summary.columns)]
        title = f"\n{type(result.decoder).__name__}, {course.split}; chance is {course.chance:.4g}"
        cells = summary.to_numpy(object, na_value="")
        print_table(header, [(area, *row) for area, row in zip(summary.index, cells, strict=True)], title)
    tell(filter(None, [course.test, course.reason, f"Wrote {page}." if page else None]), json)


def _as_json(result: "AreaDecoding") -> dict[str, Any]:
    shared = ("times", "scoring", "chance", "split", "test", "reason")
    areas: dict[str, Any] = result.summary().to_dict("index")
    for area, course in result.courses.items():
        areas[area] |= {name: getattr(course, name) for name in ("scores", "low", "high", "p_values")}
        areas[area] |= {"stretches": course.stretches().to_dict("records"), "neurons": result.neurons[area]}
    for area, matrix in result.generalizations.items():
        areas[area]["generalization"] = {"scores": matrix.scores, "p_values": matrix.p_values}
    facts = {
        "n_trials": len(result.trials.X),
        "target": result.trials.target,
        "bin_width": result.trials.duration,
    }
    return facts | {name: getattr(result.any_course, name) for name in shared} | {"areas": areas}
