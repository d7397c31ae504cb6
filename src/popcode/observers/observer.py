"""A fusion model as a theory of what a person reports."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..core.checks import Floats, Indices, check_count, check_number, check_option, listed
from ..fusion.model import FusionModel
from . import fitting, uncertainty
from .likelihood import ReportLikelihood
from .parameters import ObserverSpec, ParameterLayout, by_columns, check_value, family
from .responses import (
    ChoiceReports,
    ContinuousReports,
    Responses,
    as_numbers,
    choice_reports,
    continuous_reports,
    few_values,
)
from .simulation import draw_reports, questions_to_answer
from .trials import (
    REPORTS,
    Answers,
    Conditions,
    answerable,
    answered,
    check_table,
    distinct_trials,
    position_reports,
)

_WITHOUT_A_FIT = {"mu_p": 0.0, "sigma_motor": 0.0, "lapse": 0.0}


class Observer(BaseEstimator):
    """A person who combines noisy cues as ``model`` does, and reports the result.

    Report distributions are exact for the linear models, and come from deterministic quadrature for causal
    inference. A table of trials has the stimuli ``audio`` and ``visual`` (blank: absent) and any of
    ``report_audio``, ``report_visual`` and ``report_common`` (1: same source). Optional columns
    ``audio_level`` and ``visual_level`` give each reliability its own noise.

    Parameters
    ----------
    model : ForcedFusion, Segregation, RidgePrior or CausalInference
        Its parameters that are None are fitted. A subclass is scored through its ``combine``, more slowly.
    choices : list, "continuous" or None
        None for continuous reports; ``[-10, -5, 0, 5, 10]`` for the nearest button; ``[-1, 1]`` for left or
        right; ``["G", "D", "B"]`` for ordered categories, whose stimuli's positions are fitted. Reports that
        take only a few values are fitted as continuous only with "continuous".
    lapse_range : (low, high), optional
        What a continuous lapse is uniform over. By default, the range of the fitted reports.
    parameters : dict, optional
        A number fixes a parameter and None frees it. Besides the model's there are ``sigma_a``, ``sigma_v``
        and ``lapse`` (free); ``sigma_motor`` (free for continuous reports, else 0); ``audio_gain`` (1); and
        for a ridge's same-source reports, ``criterion`` (free). ``"sigma_v[2]"`` names one level.
    by : dict, optional
        The column, or columns, by which a parameter differs: ``{"sigma_o": "synchronous"}``.
    readout : {"estimate", "posterior"}
        What the choices' boundaries cut: the estimate's spread from trial to trial, or the posterior at the
        noiseless cues, as in Lindborg & Andersen (2021).
    n_starts : int
        The number of searches for the maximum.
    random_state : int
        For the starting points.

    Attributes
    ----------
    params_ : dict
        Each parameter in the stimulus's units, fixed ones included. One that differs by a condition has it in
        brackets: ``sigma_v[2]``.
    free_ : list of str
        The names of those that were fitted.
    log_likelihood_, aic_, bic_ : float
        Several reports on one trial are scored as separate marginals.
    n_reports_ : int
    converged_ : bool
    unconstrained_ : list of str
        The parameters that the data do not pin down. ``fit`` warns of these, and of not converging.
    trials_, trial_counts_ : DataFrame and array
        The different fitted trials, and how often each occurred. ``intervals`` refits them.

    Examples
    --------
    >>> import popcode as pc
    >>> trials = pd.DataFrame({"audio": [-10, 0, 10, 10, None] * 200, "visual": [0, 10, 10, None, 0] * 200})
    >>> person = pc.Observer(pc.ForcedFusion(), parameters={"sigma_a": 6, "sigma_v": 2})
    >>> reports = person.simulate(trials, random_state=0)
    >>> observer = pc.Observer(pc.ForcedFusion(), parameters={"sigma_motor": 0}).fit(reports)
    >>> round(observer.params_["sigma_a"]), round(observer.params_["sigma_v"])
    (6, 2)
    """

    def __init__(
        self,
        model: FusionModel,
        choices: Sequence | None = None,
        lapse_range: tuple[float, float] | None = None,
        *,
        parameters: Mapping[str, float | None] | None = None,
        by: Mapping[str, str | Sequence[str]] | None = None,
        readout: str = "estimate",
        n_starts: int = 4,
        random_state: int = 0,
    ) -> None:
        self.model = model
        self.choices = choices
        self.lapse_range = lapse_range
        self.parameters = parameters
        self.by = by
        self.readout = readout
        self.n_starts = n_starts
        self.random_state = random_state

    def fit(self, trials: pd.DataFrame, y: None = None) -> Self:
        """Find the maximum-likelihood parameters for one person's trials. ``y`` is for scikit-learn."""
        for note in self._fit(trials).notes():
            warnings.warn(note, ConvergenceWarning, stacklevel=2)
        return self

    def _fit(self, trials: pd.DataFrame) -> Self:
        if (
            "subject" in check_table(trials, self._columns())
            and (people := trials["subject"].dropna().unique()).size > 1
        ):
            raise ValueError(
                f"fit takes one person's trials, but subject has {listed(people)}. Use compare_observers "
                "to fit each, or drop the column to pool them."
            )
        spec = self._spec(self._read_responses(trials, fitting=True))
        distinct, counts = distinct_trials(trials, self._columns())
        best = self._search(spec, Answers(distinct, spec.responses, self._columns()), counts)
        objective = best.objective
        self.responses_, self.trials_, self.trial_counts_ = spec.responses, distinct, counts
        self.names_ = objective.layout.short_names()
        shown = list(self.names_.values())
        self.params_ = dict(zip(shown, best.values.tolist(), strict=True))
        self.free_ = [shown[k] for k in objective.free]
        self.log_likelihood_, self.converged_ = float(best.log_likelihood), bool(best.converged)
        self.n_reports_ = int(objective.counts.sum())
        self.aic_ = 2 * len(self.free_) - 2 * self.log_likelihood_
        self.bic_ = float(np.log(self.n_reports_) * len(self.free_) - 2 * self.log_likelihood_)
        loose = uncertainty.unconstrained(objective, best.values)
        self.unconstrained_ = [name for name, is_loose in zip(self.free_, loose, strict=True) if is_loose]
        return self

    def _search(self, spec: ObserverSpec, answers: Answers, weights: np.ndarray) -> fitting.BestFit:
        seed = check_count("random_state", self.random_state, 0)
        return fitting.fit(spec, answers, weights, check_count("n_starts", self.n_starts), seed)

    def _held_out(self, trials: pd.DataFrame, folds: Indices) -> tuple[float, int]:
        """The trials' log-likelihood when each fold is left out of a fit, and how many fits failed."""
        spec, answers = self._spec(self.responses_), Answers(trials, self.responses_, self._columns())
        total, n_failed = 0.0, 0
        for fold in np.unique(folds):
            best = self._search(spec, answers, folds != fold)
            total += float(answers.counts(folds == fold) @ best.predictions())
            n_failed += not best.converged
        return total, n_failed

    def notes(self) -> list[str]:
        """What is doubtful about the fit, in words."""
        check_is_fitted(self)
        notes = [] if self.converged_ else ["The fit did not converge; raise n_starts or fix a parameter."]
        if self.unconstrained_:
            notes.append(f"The data do not pin down {', '.join(self.unconstrained_)}.")
        return notes

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Profile-likelihood intervals: the ``estimate``, ``low`` and ``high`` of each fitted parameter.

        An end that the data do not set is the end of the parameter's range. This takes as long as a few fits.
        """
        check_is_fitted(self)
        spec, answers = self._spec(self.responses_), Answers(self.trials_, self.responses_, self._columns())
        objective = fitting.Objective(spec, answers, self.trial_counts_)
        values = self._values(spec, objective.layout)
        low, high = uncertainty.profile_intervals(
            objective, values, check_number("level", level, 0.01, 0.9999)
        ).T
        names = pd.Index(objective.layout.short_names().values(), name="parameter")[objective.free]
        return pd.DataFrame({"estimate": values[objective.free], "low": low, "high": high}, names).loc[
            self.free_
        ]

    def score_samples(self, trials: pd.DataFrame) -> Floats:
        """The log-probability, or log density, of each trial's reports, (trials,); 0 if it has none."""
        spec = self._spec_for(trials)
        if any(name in trials for name in REPORTS) and not answered(trials).any():
            return np.zeros(len(trials))
        answers = Answers(trials, spec.responses, self._columns())
        likelihood = ReportLikelihood(spec, answers)
        return answers.per_trial(likelihood(self._values(spec, likelihood.layout)))

    def score(self, trials: pd.DataFrame, y: None = None) -> float:
        """The log-likelihood of all of the trials."""
        return float(self.score_samples(trials).sum())

    def distribution(self, trials: pd.DataFrame, report: str, values: ArrayLike) -> Floats:
        """The probability, or density, of each of ``values`` in the column ``report``, (trials, values).

        A trial that lacks the cue which the report is about has NaN.
        """
        question, options = REPORTS.index(check_option("report", report, REPORTS)), np.ravel(values)
        rows = np.flatnonzero(answerable(check_table(trials))[question])
        result = np.full((len(trials), len(options)), np.nan)
        if rows.size:
            every = trials.drop(columns=list(REPORTS), errors="ignore").iloc[rows.repeat(len(options))]
            scores = self.score_samples(every.assign(**{report: np.tile(options, len(rows))}))
            result[rows] = np.exp(scores).reshape(len(rows), -1)
        return result

    def simulate(self, trials: pd.DataFrame, random_state: Any = 0) -> pd.DataFrame:
        """A copy of ``trials`` with reports drawn from this observer.

        It answers the questions that ``trials`` has answers to. If there are none, it fills the empty report
        columns, or else reports both positions. Without a fit, ``parameters`` must give the noises.
        """
        spec, asked = self._spec_for(trials), questions_to_answer(trials)
        if not asked.any():
            return trials.copy()
        conditions = Conditions(trials, asked, self._columns())
        layout = ParameterLayout(spec, conditions)
        table = layout.table(self._values(spec, layout))
        blank = {name: np.nan for name in REPORTS if name in trials}
        return trials.assign(**blank | draw_reports(spec, table, conditions.of_trial, asked, random_state))

    def _read_responses(self, trials: pd.DataFrame, fitting: bool = False) -> Responses:
        if self.choices is not None and not (isinstance(self.choices, str) and self.choices == "continuous"):
            return choice_reports(self.choices)
        try:
            reports = [as_numbers(each) for each in position_reports(trials)]
        except ValueError as error:
            raise ValueError(f"{error} If these are categories, give them in order as choices.") from None
        if fitting and self.choices is None and reports and (values := few_values(np.concatenate(reports))):
            raise ValueError(
                f"The reports take only the values {listed(values, 15)}, so they are not continuous. "
                "Give every possible report as choices, or insist with choices='continuous'."
            )
        return continuous_reports(self.lapse_range, reports)

    def _spec(self, responses: Responses) -> ObserverSpec:
        on_posterior = check_option("readout", self.readout, ("estimate", "posterior")) == "posterior"
        if on_posterior and not isinstance(responses, ChoiceReports):
            raise ValueError("readout='posterior' places the choices' boundaries, but choices is not given.")
        parameters, by = _mapping("parameters", self.parameters), _mapping("by", self.by)
        return ObserverSpec.make(self.model, parameters, by, responses, on_posterior)

    def _columns(self) -> list[str]:
        """The condition columns that parameters differ by."""
        return [column for columns in by_columns(_mapping("by", self.by)).values() for column in columns]

    def _spec_for(self, trials: pd.DataFrame) -> ObserverSpec:
        """The observer that scores or simulates these trials, with a fit or without."""
        check_table(trials, self._columns())
        spec = self._spec(self.responses_ if hasattr(self, "responses_") else self._read_responses(trials))
        if isinstance(spec.responses, ContinuousReports) and self._known_parameters(spec).get("lapse"):
            spec.responses.check_range()
        return spec

    def _known_parameters(self, spec: ObserverSpec) -> dict[str, float]:
        """The parameters that have a value: as fitted, or else as given."""
        fixed = {name: value for name, value in spec.values.items() if value is not None}
        return fixed | self.params_ if hasattr(self, "params_") else _WITHOUT_A_FIT | fixed

    def _values(self, spec: ObserverSpec, layout: ParameterLayout) -> Floats:
        """A value for each of the layout's parameters."""
        known, shown, values = self._known_parameters(spec), getattr(self, "names_", {}), []
        for name in layout.names:
            # A noise that was fitted at one level says nothing about another.
            one_level = family(name) in shown.values() and family(name) not in shown
            general = name if one_level and spec.values[family(name)] is None else family(name)
            if (value := known.get(shown.get(name, name), known.get(general))) is None:
                have = f"The fit has {listed(shown, 20)}" if shown else "Call fit, or give it in parameters"
                raise ValueError(f"These trials need a value for {name}. {have}.")
            values.append(check_value(name, value))
        return np.array(values)


def _mapping(name: str, given: Any) -> Mapping:
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"{name} must be a dict with parameters' names as keys, but got {given!r}.")
    return given or {}
