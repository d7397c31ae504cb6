"""What kind of reports an observer's settings and a table of trials amount to."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..core.checks import Floats, listed
from ..core.grids import Line
from .responses import ChoiceReports, Responses, as_numbers, choice_reports, continuous_reports, few_values
from .trials import answered, position_reports, stimulus_positions

if TYPE_CHECKING:
    from .neural import NeuralObserver
    from .observer import Observer


def read_responses(
    observer: "Observer | NeuralObserver", trials: pd.DataFrame, fitting: bool = False
) -> Responses:
    """The observer's choices or continuous reports. A fit also refuses reports that don't look like those."""
    choices, space, period = observer.choices, observer.space, getattr(observer.space, "period", None) or 0.0
    responses: Responses
    if choices is None or (isinstance(choices, str) and choices == "continuous"):
        reports = _continuous(trials)
        if fitting and choices is None and reports and (values := few_values(np.concatenate(reports))):
            raise ValueError(
                f"The reports take only the values {listed(values, 15)}, so they are not continuous. "
                "Give every possible report as choices, or insist with choices='continuous'."
            )
        if observer.boundary is not None:
            raise ValueError("boundary lies between two choices, but choices is not given.")
        if isinstance(space, Line):  # a lapse may land anywhere on it, and wherever a report has
            reports.append(np.array([space.low, space.high]))
        responses = continuous_reports(observer.lapse_range, reports, period)
    else:
        stimuli = (
            stimulus_positions(trials) if np.size(choices) == 2 else np.empty(0)
        )  # they may set the boundary
        responses = choice_reports(choices, observer.boundary, period, stimuli[~np.isnan(stimuli)])
    is_code = isinstance(responses, ChoiceReports) and (responses.labeled or len(responses.choices) == 2)
    if fitting and space is None and not is_code and (asked := answered(trials)[:2]).any():
        reported = np.concatenate([as_numbers(each) for each in position_reports(trials)])
        _check_not_angles(stimulus_positions(trials)[asked], reported)
    return responses


def _continuous(trials: pd.DataFrame) -> list[Floats]:
    try:
        return [as_numbers(each) for each in position_reports(trials)]
    except ValueError as error:
        raise ValueError(f"{error} If these are categories, give them in order as choices.") from None


def _check_not_angles(stimuli: Floats, reports: Floats) -> None:
    """Refuse reports that wrap around: more of them miss by almost a whole turn than by a bit less."""
    errors, extent = abs(reports - stimuli), np.ptp([stimuli, reports])
    for period, name in (360, "360"), (180, "180"), (2 * np.pi, "2 * np.pi"):
        far = np.sum(errors > 0.75 * period)
        less_far = np.sum((errors > 0.5 * period) & (errors <= 0.75 * period))
        by_chance = less_far + 3 * np.sqrt(less_far) + 2  # three standard errors more
        if extent <= 1.001 * period and far > by_chance:
            raise ValueError(
                f"{far} reports are almost {period:.4g} from their stimulus, so these look like angles. Give "
                f"space=pc.Circle({name}), or --period to the command. If they aren't, give a Line as the "
                "space."
            )
