"""Public reports of audiovisual speech."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from ..io.arrays import read_arrays
from .sources import fetch

_LEVELS = {"hi": 1, "mid": 2, "lo": 3}
_ALONE = {"AB": ("audio", "B"), "AG": ("audio", "G"), "VB": ("visual", "B"), "VG": ("visual", "G")}
_PAIRED = {"AVB": ("B", "B"), "AVG": ("G", "G"), "AVFus": ("B", "G")}
_COLUMNS = [
    "subject",
    "audio",
    "visual",
    "audio_level",
    "visual_level",
    "report_audio",
    "report_visual",
    "synchronous",
]


@dataclass(frozen=True, repr=False, eq=False)
class Reports:
    """People's ``trials``, a row each as observers take them, and the ``citation`` of those who ran them."""

    trials: pd.DataFrame
    citation: str

    def __repr__(self) -> str:
        n_people = self.trials["subject"].nunique()
        return f"Reports({len(self.trials):,} trials of {n_people} people; {self.citation})"


def load_mcgurk() -> Reports:
    """16 people hear and see the syllable B or G, and report G, D or B: 16,800 trials.

    ``audio`` and ``visual`` are the syllables, missing where that cue was absent. ``audio_level`` and
    ``visual_level`` run from 1 (clear) to 3 (noisy). The answer is in ``report_audio``, or in
    ``report_visual`` where there was no sound. ``synchronous`` is 0 or 1 where there were both cues.
    The file has counts alone, so the trials are sorted by condition and not by time.
    """
    arrays = read_arrays(fetch("mcgurk"))
    conditions = []
    for name, (cue, syllable) in _ALONE.items():
        for at, level in enumerate(arrays[f"data.{name}.snr"]):
            condition = {cue: syllable, f"{cue}_level": _LEVELS[level]}
            conditions.append((condition, f"report_{cue}", arrays[f"data.{name}.counts"][:, at]))
    for name, timing in product(_PAIRED, ["synch", "asynch"]):
        for at, levels in enumerate(arrays[f"data.{name}.{timing}.snr"]):
            visual, audio = (_LEVELS[level[1:]] for level in levels.split("_"))  # as in "Vhi_Amid"
            condition = dict(zip(_COLUMNS[1:5], [*_PAIRED[name], audio, visual], strict=True))
            condition["synchronous"] = int(timing == "synch")
            conditions.append((condition, "report_audio", arrays[f"data.{name}.{timing}.counts"][:, at]))

    answers = pd.DataFrame(
        {"subject": subject + 1, **condition, report: answer, "count": count}
        for subject in range(int(arrays["data.nsubjects"]))
        for condition, report, counts in conditions
        for answer, count in zip(arrays["data.response_order"], counts[subject], strict=True)
    )
    trials = answers.loc[np.repeat(answers.index, answers["count"]), _COLUMNS].reset_index(drop=True)
    citation = (
        "Lindborg & Andersen (2021), Bayesian binding and fusion models explain illusion and enhancement "
        "effects in audiovisual speech perception, PLOS ONE 16:e0246986."
    )
    return Reports(trials, citation)
