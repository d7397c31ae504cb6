"""A spike decoder in a person's place: stimuli become spikes, spikes a percept, and the percept a report."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from ..core.checks import Floats, Indices, check_number, check_option, listed
from ..core.grids import wrap
from ..core.spaces import Space
from ..encoding.population import Population
from ..fusion.percept import Percept
from .parameters import check_value
from .reading import read_responses
from .responses import ChoiceReports, ContinuousReports, Responses, as_numbers
from .simulation import noise_generator, questions_to_answer, with_reports
from .trials import LEVELS, STIMULI, check_table

_BATCH = 4096  # trials whose spikes and posteriors are held at a time

Sampler = Callable[[pd.DataFrame, np.random.Generator], ArrayLike]
Neurons = Population | Sequence[Population] | Sampler


class NeuralObserver(BaseEstimator):
    """A fitted decoder that answers a table of trials as a person would.

    It goes wherever an ``Observer`` is simulated or plotted. Its reports have no likelihood, so it isn't
    fitted to a person's; but observers can be fitted to its own.

    Parameters
    ----------
    decoder : AudiovisualDecoder, or any fitted decoder of one stimulus
        The second kind gives its one estimate for either sense, and can't judge "same source".
    neurons : Population, pair of them, function or None
        Where `simulate` gets spikes. An ``AudiovisualDecoder`` takes the audio and the visual population. A
        function ``neurons(trials, rng)`` returns a row of activity for each trial. `report` needs none.
    choices, lapse_range, boundary
        As for ``Observer``.
    gains : dict, optional
        A population's gain at each reliability level: ``{"visual_level": {1: 1.0, 2: 0.3}}``.
    duration : float, optional
        The seconds in a trial. By default, those that the decoder was fitted on.
    criterion : float, optional
        It says "same source" where its two estimates are closer than this. By default it says so where one
        source is the more probable, or under probability matching, where it fused.
    sigma_motor, lapse : float
        The motor noise, and the share of guesses.

    Examples
    --------
    >>> import popcode as pc
    >>> data = pc.datasets.simulate("audiovisual", n_samples=2000)
    >>> decoder = pc.AudiovisualDecoder(slice(0, 20), slice(20, 40))
    >>> brain = pc.NeuralObserver(decoder.fit(data.X, data.y, duration=data.duration), data.populations)
    >>> trials = pd.DataFrame({"audio": 0, "visual": [10] * 500})
    >>> bool(brain.simulate(trials)["report_audio"].mean() > 2)  # the light draws the sound
    True
    """

    def __init__(
        self,
        decoder: Any,
        neurons: Neurons | None = None,
        choices: Sequence | None = None,
        *,
        gains: Mapping[str, Mapping[Hashable, float]] | None = None,
        duration: float | None = None,
        criterion: float | None = None,
        sigma_motor: float = 0.0,
        lapse: float = 0.0,
        lapse_range: tuple[float, float] | None = None,
        boundary: float | None = None,
    ) -> None:
        self.decoder = decoder
        self.neurons = neurons
        self.choices = choices
        self.gains = gains
        self.duration = duration
        self.criterion = criterion
        self.sigma_motor = sigma_motor
        self.lapse = lapse
        self.lapse_range = lapse_range
        self.boundary = boundary

    @property
    def space(self) -> Space | None:
        """The decoder's. On a circle, reports and their summaries wrap."""
        return getattr(self.decoder, "space_", None)

    def simulate(self, trials: pd.DataFrame, random_state: Any = 0) -> pd.DataFrame:
        """A copy of ``trials`` with reports of new spikes. The questions are as for ``Observer.simulate``."""
        if self.neurons is None:
            raise ValueError(
                "simulate needs neurons to draw spikes from. For recorded activity, call report."
            )
        asked, rng = self._questions(trials), noise_generator(random_state)
        responses, percepts = self._responses(trials), np.full(asked.shape, np.nan)
        if not asked.any():
            return trials.copy()
        answered = np.flatnonzero(asked.any(axis=0))
        draw = self.neurons if callable(self.neurons) else self._spike_sampler(trials)
        for batch in gen_batches(len(answered), _BATCH):
            rows = answered[batch]
            percepts[:, rows] = self._perceive(draw(trials.iloc[rows], rng), asked[:, rows], responses)
        return self._reports(trials, percepts, asked, responses, rng)

    def report(self, trials: pd.DataFrame, X: Any, random_state: Any = 0) -> pd.DataFrame:
        """A copy of ``trials`` with the reports of the recorded activity ``X``, which has a row for each."""
        asked, responses = self._questions(trials), self._responses(trials)
        percepts = self._perceive(X, asked, responses)
        return self._reports(trials, percepts, asked, responses, noise_generator(random_state))

    @property
    def _has_two_senses(self) -> bool:
        return hasattr(self.decoder, "percept")

    @property
    def _likelihood(self) -> Any:
        """The decoder that reads the spikes, and so knows their units and duration."""
        return self.decoder.audio_decoder_ if self._has_two_senses else self.decoder

    def _questions(self, trials: pd.DataFrame) -> np.ndarray:
        if not hasattr(self.decoder, "predict"):
            raise ValueError(f"decoder must be a fitted decoder, but got {self.decoder!r}.")
        if isinstance(self.decoder, BaseEstimator):
            check_is_fitted(self.decoder)
        asked = questions_to_answer(check_table(trials))
        if asked[2].any() and not self._has_two_senses:
            raise ValueError("A decoder of one stimulus can't give report_common. Use an AudiovisualDecoder.")
        return asked

    def _responses(self, trials: pd.DataFrame) -> Responses:
        responses = read_responses(self, trials)
        if self.lapse and isinstance(responses, ContinuousReports):
            responses.check_range()
        return responses

    def _spike_sampler(self, design: pd.DataFrame) -> Sampler:
        """What draws the populations' activity on any trials of the ``design``, in the decoder's columns."""
        populations, seconds, gains = self._populations(), self._seconds(), _checked_gains(self.gains, design)
        units = getattr(self._likelihood, "units", "counts")

        def draw(trials: pd.DataFrame, rng: np.random.Generator) -> Floats:
            stimuli = np.array([as_numbers(trials[sense]) for sense in STIMULI])
            gain = np.array(
                [trials[name].map(gains[name]) if name in gains else np.ones(len(trials)) for name in LEVELS],
                float,
            )
            if not self._has_two_senses:
                stimuli, gain = _one_stimulus(stimuli, gain)
            X = np.full((len(trials), self.decoder.n_features_in_), np.nan)  # an absent cue is not recorded
            for (population, columns), s, g in zip(populations, stimuli, gain, strict=True):
                if (rows := np.flatnonzero(~np.isnan(s))).size:
                    X[np.ix_(rows, columns)] = population.sample(s[rows], seconds, g[rows], units, rng)
            return X

        return draw

    def _populations(self) -> list[tuple[Population, Indices]]:
        """Each population, with its columns in the decoder."""
        given: list[Any] = list(self.neurons) if isinstance(self.neurons, Sequence) else [self.neurons]
        if self._has_two_senses:
            columns = [self.decoder.audio_columns_, self.decoder.visual_columns_]
        else:
            columns = [np.arange(self.decoder.n_features_in_)]
        sizes = [len(each) for each in columns]
        if [getattr(each, "n_neurons", None) for each in given] != sizes:
            raise ValueError(
                f"neurons must be a function, or a Population for each that the decoder reads, of "
                f"{listed(sizes)} neurons; but got {self.neurons!r}."
            )
        return list(zip(given, columns, strict=True))

    def _seconds(self) -> float:
        if self.duration is not None:
            return check_number("duration", self.duration, 0, above=True)
        if getattr(self._likelihood, "timing_", None) != "even":
            raise ValueError("The decoder doesn't know how long a trial is. Give duration, in seconds.")
        return self._likelihood.duration_

    def _perceive(self, X: Any, asked: np.ndarray, responses: Responses) -> Floats:
        """The audio and the visual estimate, and 1 for "same", (3, trials)."""
        # A decoder that was fitted without durations takes its own trials for 1 s long.
        knows_seconds = getattr(self._likelihood, "timing_", "unknown") != "unknown"
        timing = {"duration": self.duration} if knows_seconds else {}
        if not self._has_two_senses:
            audio = visual = _positions(self.decoder.predict(X, **timing), self.decoder, responses)
        else:
            percept = self.decoder.percept(X, **timing)
            audio, visual = percept.audio, percept.visual
        if len(audio) != (n_trials := asked.shape[1]):
            raise ValueError(f"The activity needs a row for each of {n_trials} trials, but has {len(audio)}.")
        return np.array([audio, visual, self._says_same(percept) if asked[2].any() else np.zeros(n_trials)])

    def _says_same(self, percept: Percept) -> np.ndarray:
        gap, period = percept.audio - percept.visual, getattr(self.space, "period", None)
        if self.criterion is not None:
            return abs(wrap(gap, period) if period else gap) < check_value("criterion", self.criterion)
        if np.isnan(percept.p_common).any():
            raise ValueError(
                "This model has no probability of one source, so report_common needs a criterion."
            )
        is_matching = getattr(self.decoder.model_, "strategy", None) == "matching"
        return gap == 0 if is_matching else percept.p_common > 0.5

    def _reports(
        self,
        trials: pd.DataFrame,
        percepts: Floats,
        asked: np.ndarray,
        responses: Responses,
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        percepts[:2] += rng.normal(0, check_value("sigma_motor", self.sigma_motor), (2, len(trials)))
        asked = asked & ~np.isnan(percepts)  # with nothing recorded and no prior, there is no estimate
        return with_reports(trials, percepts, asked, responses, check_value("lapse", self.lapse), rng)


def _checked_gains(gains: Any, trials: pd.DataFrame) -> dict[str, Mapping]:
    """The gains of the table's level columns, if every level that differs from another has one."""
    if not isinstance(gains, Mapping | None) or not all(
        isinstance(each, Mapping) for each in (gains or {}).values()
    ):
        raise ValueError(f"gains must be like {{'visual_level': {{1: 1.0, 2: 0.3}}}}, but got {gains!r}.")
    given = {check_option("A key of gains", name, LEVELS): own for name, own in (gains or {}).items()}
    for sense, name in zip(STIMULI, LEVELS, strict=True):
        levels = trials.loc[trials[sense].notna(), name].unique() if name in trials else []
        missing = [each for each in levels if each not in given.get(name, {})]
        if missing and (name in given or len(levels) > 1):
            raise ValueError(
                f"gains[{name!r}] needs a gain for each level, but has none for {listed(missing)}."
            )
    return {name: own for name, own in given.items() if name in trials}


def _one_stimulus(stimuli: Floats, gains: Floats) -> tuple[Floats, Floats]:
    """What one population gets, (1, trials): the cue that is present, or both cues if they agree."""
    if (abs(stimuli[0] - stimuli[1]) > 0).any():
        raise ValueError(
            "One population takes one stimulus, but audio and visual differ in some trials. Use an "
            "AudiovisualDecoder, or give a function as neurons."
        )
    return np.fmax(*stimuli)[None], np.where(np.isnan(stimuli), 1, gains).prod(axis=0)[None]


def _positions(predicted: ArrayLike, decoder: Any, responses: Responses) -> Floats:
    """A decoder's estimates on the reports' axis. A classifier's classes may be the choices themselves."""
    if np.ndim(predicted) != 1:
        raise ValueError(f"The decoder must give one estimate a trial, but gave {np.shape(predicted)}.")
    classes = getattr(decoder, "classes_", None)
    if (
        isinstance(responses, ChoiceReports)
        and classes is not None
        and set(classes) <= set(responses.choices)
    ):
        return responses.positions[responses.index(pd.Series(predicted))]
    return as_numbers(pd.Series(predicted, name="An estimate that is not among the choices"))
