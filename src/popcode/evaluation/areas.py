"""From spikes and a table of trials to each brain area's decoding through time, with its significance."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Indices, check_count, listed, near_names
from ..core.grids import Circle
from ..decoding.continuous import ContinuousDecoder
from ..decoding.discrete import DiscreteDecoder
from ..recordings import names
from ..recordings.conditions import Where
from ..recordings.neurons import are_in_area
from ..recordings.recording import Recording
from ..recordings.trial_bins import TrialBins
from .chance import ChanceTest
from .problem import make_problem
from .temporal import BinAnalysis, Generalization, TimeCourse, check_bins

EVERY_NEURON = "all"

_OWN_NULL = "Only a null of your own, such as pseudo-sessions, can test it: see null= in decode_by_area."


@dataclass(frozen=True, repr=False, eq=False)
class AreaDecoding:
    """Each brain area's scores around an event. `decode_by_area` makes it.

    Attributes
    ----------
    courses : dict of area to TimeCourse
        Their p-values are corrected for all bins of all areas.
    generalizations : dict of area to Generalization
        Empty unless they were asked for.
    neurons : dict of area to list
        The labels of each area's neurons.
    trials : TrialBins
        What was decoded. Its ``notes`` and ``left_out`` say what was assumed and dropped.
    decoder : estimator
        The unfitted decoder of one bin.
    """

    courses: dict[str, TimeCourse]
    generalizations: dict[str, Generalization]
    neurons: dict[str, list[Any]]
    trials: TrialBins
    decoder: Any

    @property
    def any_course(self) -> TimeCourse:
        """One of the courses, for what they share: ``times``, ``chance``, ``split``, ``test``, ``reason``."""
        return next(iter(self.courses.values()))

    def summary(self) -> pd.DataFrame:
        """A row for each area: its best score and when, its first significant time, and its least p."""
        rows = {}
        for area, course in self.courses.items():
            rows[area] = {
                "n_neurons": len(self.neurons[area]),
                f"best_{course.scoring}": course.scores[course.best_bin],
                "best_time": course.times[course.best_bin],
                "first_significant": next(iter(course.times[course.significant]), np.nan),
                "n_significant": int(course.significant.sum()) if course.test else np.nan,
                "p_value": course.p_values.min(),
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("area")

    def to_frame(self) -> pd.DataFrame:
        """A row for each area and bin."""
        return tidy(self.courses)

    def __repr__(self) -> str:
        course, table = self.any_course, self.summary().to_string(float_format="{:.3g}".format, na_rep="")
        head = f"AreaDecoding of {len(self.trials.X):,} trials; chance {course.chance:.3g}"
        reasons = Counter(self.trials.left_out.values())
        left_out = [f"Neurons left out ({reason}): {n:,}." for reason, n in reasons.items()]
        return "\n".join(
            filter(None, [head, *self.trials.notes, *left_out, table, course.test, course.reason])
        )


def tidy(results: Mapping[str, Any]) -> pd.DataFrame:
    """The tables of several areas' results in one, with a column ``area``."""
    tables = {area: each.to_frame() for area, each in results.items()}
    return pd.concat(tables, names=["area"]).reset_index("area").reset_index(drop=True)


def decode_by_area(
    recording: Any,
    target: str | Sequence[str],
    *,
    window: Sequence[float],
    trials: pd.DataFrame | None = None,
    align: str | None = None,
    bin_width: float = 0.05,
    step: float | None = None,
    where: Where = None,
    groups: str | None = None,
    period: float | None = None,
    baseline: Sequence[float] | None = None,
    areas: Iterable[str] | Mapping[Any, str] | None = None,
    min_neurons: int = 5,
    decoder: Any = None,
    generalize: bool = False,
    cv: Any = 5,
    scoring: str | None = None,
    n_permutations: int = 1000,
    correction: str = "max",
    null: Iterable[ArrayLike] | None = None,
    refit: bool | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> AreaDecoding:
    """Decode a target from each brain area, in each time bin around an event, and test it against chance.

    Parameters
    ----------
    recording : Recording, Spikes, Traces, pynapple TsGroup, or list of neo SpikeTrain
        `popcode.io.read_recording` reads one from a file. Units that are labeled noise are left out.
    trials : DataFrame, optional
        A row for each trial, in place of the recording's own.
    target, window, align, bin_width, step, where, groups, period, baseline
        As in `Recording.by_trial_and_time`.
    areas : list of str, or mapping of unit to area, optional
        The areas to decode. ``"VISp"`` takes in its layers, and ``"all"`` is every neuron together. A mapping
        says where the units are, if the recording doesn't. By default, each area that it names, or ``"all"``.
    min_neurons : int
        An area with fewer is left out, unless it was asked for by name or none has as many.
    decoder : estimator, optional
        By default, a `DiscreteDecoder` for classes and a `ContinuousDecoder` otherwise.
    generalize : bool
        Also train in each bin and test in every other, as `temporal_generalization` does.
    null : iterable of arrays, optional
        Your own label sets, with a label for each trial that is decoded, in the order of time.
    cv, scoring, n_permutations, correction, refit, random_state, n_jobs, progress
        As in `decode_through_time`.

    Returns
    -------
    AreaDecoding
    """
    recording = recording if isinstance(recording, Recording) else Recording(recording)
    recording = recording.select()  # a copy
    if trials is not None:
        recording.intervals = Recording(recording.activity, {"trials": trials}).intervals
    if not recording.intervals:
        raise ValueError(
            "There are no trials. Give trials=, a table of them, or read the file with "
            "pc.io.read_recording, which keeps its own."
        )
    cut: Any = {
        "align": align,
        "step": step,
        "where": where,
        "groups": groups,
        "period": period,
        "baseline": baseline,
    }
    bins = recording.by_trial_and_time(bin_width, target, window=window, **cut)
    if isinstance(null, Iterator):  # both analyses need the sets
        null = list(islice(null, n_permutations))
    test = ChanceTest.if_asked(n_permutations, random_state, "auto", null, refit, cv, n_jobs, progress)
    analysis = BinAnalysis(bins.centers, scoring, test, correction, n_jobs, progress)
    columns = columns_by_area(bins, areas, min_neurons)
    return decode_areas(
        default_decoder(bins) if decoder is None else decoder, bins, columns, analysis, cv, generalize
    )


def decode_areas(
    decoder: Any,
    bins: TrialBins,
    columns: dict[str, Indices],
    analysis: BinAnalysis,
    cv: Any,
    generalize: bool,
) -> AreaDecoding:
    """As `decode_by_area`, once the trials are cut and each area's ``columns`` are known."""
    period = None if isinstance(bins.period, tuple) else bins.period
    problem = make_problem(decoder, check_bins(bins.X), bins.y, cv, bins.groups, bins.duration, period)
    analysis = replace(analysis, remedy=_OWN_NULL)  # a recording's trials are in the order of time
    populations = [problem.with_neurons(each) for each in columns.values()]
    courses, matrices = analysis.run(populations, generalize)
    neurons = {area: bins.areas.index[each].tolist() for area, each in columns.items()}
    return AreaDecoding(
        dict(zip(columns, courses, strict=True)),
        dict(zip(columns, matrices, strict=generalize)),
        neurons,
        bins,
        problem.estimator,
    )


def default_decoder(bins: TrialBins) -> Any:
    settings: Any = {"duration": bins.duration, "units": bins.units}
    if bins.kind() == "classes":
        return DiscreteDecoder(**settings)
    if bins.period and len(bins.target) > 1:
        raise ValueError("For an angle beside another target, give a decoder with the space of both.")
    return ContinuousDecoder(Circle(bins.period) if bins.period else None, **settings)


def columns_by_area(bins: TrialBins, wanted: Any, min_neurons: int) -> dict[str, Indices]:
    """Each area's neurons. Those that are in none are added to the ``left_out`` of ``bins``."""
    areas, min_neurons = bins.areas, check_count("min_neurons", min_neurons)
    if isinstance(wanted, Mapping | pd.Series):
        by_label = {str(unit): area for unit, area in wanted.items()}
        areas, wanted = pd.Series(areas.index.astype(str).map(by_label), areas.index, object), None
        if areas.isna().all():
            raise ValueError(f"areas names none of the units, which are {listed(areas.index)}.")
    if wanted is None and areas.notna().any():
        sizes = areas.dropna().astype(str).value_counts().sort_index()
        least = min_neurons if sizes.max() >= min_neurons else 1
        columns = {area: np.flatnonzero(areas.astype(str) == area) for area in sizes.index[sizes >= least]}
        reason = f"in an area with fewer than {least} neurons"
    else:
        wanted = [EVERY_NEURON] if wanted is None else names.as_list(wanted)
        columns, reason = {str(area): _columns_of(str(area), areas) for area in wanted}, "in another area"
    if not columns:
        raise ValueError("areas is empty.")
    unused = areas[~np.isin(np.arange(len(areas)), np.concatenate(list(columns.values())))]
    bins.left_out |= {unit: "in no known area" if pd.isna(area) else reason for unit, area in unused.items()}
    return columns


def _columns_of(area: str, areas: pd.Series) -> Indices:
    if area == EVERY_NEURON:
        return np.arange(len(areas))
    if not (is_in := are_in_area(area, areas)).any():
        raise ValueError(f"No neuron is in the area {area!r}. {near_names(area, areas.dropna().unique())}")
    return np.flatnonzero(is_in)
