"""A fusion model as a theory of what a person reports."""

import warnings
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..core.checks import Floats, check_count, check_number, check_option, listed
from ..core.grids import Axis
from ..fusion.forced import ForcedFusion
from ..fusion.model import FusionModel
from ..fusion.segregation import Segregation
from . import fitting, uncertainty
from .answers import Answers
from .layout import ParameterLayout
from .likelihood import ReportLikelihood
from .objective import Objective
from .parameters import check_value, family
from .priors import Prior
from .reading import read_responses
from .responses import ContinuousReports, Responses
from .simulation import draw_reports, questions_to_answer
from .spec import ObserverSpec, by_columns, check_parts
from .trials import (
    REPORTS,
    Conditions,
    answerable,
    answered,
    check_table,
    distinct_trials,
    looks_meant,
    unused_columns,
)

_is_quiet = ContextVar("is_quiet", default=False)  # unlike a warnings filter, it holds for one thread


class Observer(BaseEstimator):
    """A person who combines noisy cues as ``model`` does, and reports the result.

    A table of trials has the stimuli ``audio`` and ``visual`` (blank: absent) and any of ``report_audio``,
    ``report_visual`` and ``report_common`` (1: same source). Optional columns ``audio_level`` and
    ``visual_level`` give each reliability its own noise. Report distributions come from closed forms or
    deterministic quadrature, never from sampling.

    Parameters
    ----------
    model : ForcedFusion, Segregation, RidgePrior, CausalInference or FixedCriterion
        Its parameters that are None are fitted. A subclass is scored through its ``combine``, more slowly.
    choices : list, "continuous" or None
        None for continuous reports; ``[-10, -5, 0, 5, 10]`` for the nearest button; any two codes for left or
        right; ``["G", "D", "B"]`` for ordered categories, whose stimuli's positions are fitted. Reports that
        take only a few values are fitted as continuous only with "continuous".
    lapse_range : (low, high), optional
        What a continuous lapse is uniform over. By default, the range of the fitted reports and the
        ``space``.
    prior : {"normal", "peaked"}, function or array
        The prior on a source. "peaked" mixes in a Laplace distribution. Your own is a density as a function
        of positions, or a probability for each point of ``space``.
    noise : {"constant", "eccentric", "cosine"}
        How each sense's sd grows away from 0: not at all, as in Liu et al., or as in Acerbi et al. (2018).
    space : Line or Circle, optional
        A ``Circle`` if the stimuli are angles, or a ``Line`` beyond which the observer expects no source.
    recalibration : {None, "disparity", "causal"}
        Whether each trial with both cues shifts later sounds toward the light: by a share of the disparity,
        or by that times the probability of one source. The table's rows must then be in the order of time.
    parameters : dict, optional
        A number fixes a parameter and None frees it. Besides the model's there are ``sigma_a``, ``sigma_v``,
        ``sigma_motor``, ``lapse``, ``bias``, each sense's gain and offset, and those of the parts above: see
        the manual's page on observers. ``"sigma_v[2]"`` names one level.
    by : dict, optional
        The column, or columns, by which a parameter differs: ``{"sigma_o": "synchronous"}``.
    veridical : bool
        By default a fit frees the offsets, gains and bias that the design can identify. With True, it frees
        only those that ``parameters`` does.
    joint : bool
        Whether a trial's reports are scored as sharing its noise. With False, each is scored alone.
    boundary : float, optional
        Where two choices part. By default 0, or midway between them if they are the only stimuli.
    readout : {"estimate", "posterior", "side"}
        What the choices' boundaries cut: the estimate's spread from trial to trial, or the posterior at the
        noiseless cues, as in Lindborg & Andersen (2021). "side" takes the side with more posterior mass.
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
    n_reports_ : int
    converged_ : bool
    unconstrained_ : list of str
        The parameters that the data do not pin down. ``fit`` warns of these, and of not converging.
    ignored_ : list of str
        Columns that were not used, though their names suggest a cue or a report. ``fit`` warns of these too.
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
        prior: Prior = "normal",
        noise: str = "constant",
        space: Axis | None = None,
        recalibration: str | None = None,
        parameters: Mapping[str, float | str | None] | None = None,
        by: Mapping[str, str | Sequence[str]] | None = None,
        veridical: bool = False,
        joint: bool = True,
        boundary: float | None = None,
        readout: str = "estimate",
        n_starts: int = 4,
        random_state: int = 0,
    ) -> None:
        self.model = model
        self.choices = choices
        self.lapse_range = lapse_range
        self.prior = prior
        self.noise = noise
        self.space = space
        self.recalibration = recalibration
        self.parameters = parameters
        self.by = by
        self.veridical = veridical
        self.joint = joint
        self.boundary = boundary
        self.readout = readout
        self.n_starts = n_starts
        self.random_state = random_state

    def fit(self, trials: pd.DataFrame, y: None = None) -> Self:
        """Find the maximum-likelihood parameters for one person's trials. ``y`` is for scikit-learn."""
        check_table(trials, self._columns())
        if "subject" in trials and (people := trials["subject"].dropna().unique()).size > 1:
            raise ValueError(
                f"fit takes one person's trials, but subject has {listed(people)}. Use compare_observers "
                "to fit each, or drop the column to pool them."
            )
        n_starts = check_count("n_starts", self.n_starts)
        seed = check_count("random_state", self.random_state, 0)
        spec = self._spec(read_responses(self, trials, fitting=True))
        distinct, counts = distinct_trials(trials, spec.columns, bool(spec.recalibration))
        n_reports = int(answered(distinct).sum(axis=0) @ counts)
        answers = Answers(distinct if n_reports else trials, spec)
        spec = spec.freeing(fitting.identifiable(spec, answers, counts))
        objective, values, log_likelihood, converged = fitting.fit(spec, answers, counts, n_starts, seed)

        self.responses_, self.trials_, self.trial_counts_ = spec.responses, distinct, counts
        self.names_ = objective.layout.short_names()
        shown = list(self.names_.values())
        self.params_ = dict(zip(shown, values.tolist(), strict=True))
        self.free_ = [shown[k] for k in objective.free]
        self.log_likelihood_, self.converged_ = float(log_likelihood), bool(converged)
        self.n_reports_ = n_reports
        self.aic_ = 2 * len(self.free_) - 2 * self.log_likelihood_
        self.bic_ = float(np.log(self.n_reports_) * len(self.free_) - 2 * self.log_likelihood_)
        loose = uncertainty.unconstrained(objective, values)
        self.unconstrained_ = [name for name, is_loose in zip(self.free_, loose, strict=True) if is_loose]
        self.ignored_ = [str(name) for name in unused_columns(trials, spec.columns) if looks_meant(name)]
        for note in [] if _is_quiet.get() else self.notes():
            warnings.warn(note, ConvergenceWarning, stacklevel=2)
        return self

    def notes(self) -> list[str]:
        """What is doubtful about the fit, in words."""
        check_is_fitted(self)
        notes = [] if self.converged_ else ["The fit did not converge; raise n_starts or fix a parameter."]
        if self.unconstrained_:
            notes.append(f"The data do not pin down {', '.join(self.unconstrained_)}.")
        if self.ignored_:
            notes.append(
                f"These columns were not used: {listed(self.ignored_)}. An observer reads audio, visual, "
                f"audio_level, visual_level, {', '.join(REPORTS)} and the columns in `by`."
            )
        return notes

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Profile-likelihood intervals: the ``estimate``, ``low`` and ``high`` of each fitted parameter.

        An end that the data do not set is the end of the parameter's range. This takes as long as a few fits.
        """
        check_is_fitted(self)
        spec = self._spec_for(self.trials_)
        objective = Objective(spec, Answers(self.trials_, spec), self.trial_counts_)
        values = self._values(spec, objective.layout)
        low, high = uncertainty.profile_intervals(
            objective, values, check_number("level", level, 0.01, 0.9999)
        ).T
        names = pd.Index(objective.layout.short_names().values(), name="parameter")[objective.free]
        table = pd.DataFrame({"estimate": values[objective.free], "low": low, "high": high}, names)
        return table.loc[self.free_]

    def score_samples(self, trials: pd.DataFrame) -> Floats:
        """The log-probability, or log density, of each trial's reports, (trials,); 0 if it has none."""
        spec = self._spec_for(trials)
        if any(name in trials for name in REPORTS) and not answered(trials).any():
            return np.zeros(len(trials))
        answers = Answers(trials, spec)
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
        unasked = trials.drop(columns=list(REPORTS), errors="ignore")
        if self.recalibration:  # each value needs the whole run of trials
            runs = [self.score_samples(unasked.assign(**{report: each})) for each in options]
            scores = np.transpose(runs)[rows]
        else:
            every = unasked.iloc[rows.repeat(len(options))]
            scores = self.score_samples(every.assign(**{report: np.tile(options, len(rows))}))
        result[rows] = np.exp(scores).reshape(len(rows), len(options))
        return result

    def simulate(self, trials: pd.DataFrame, random_state: Any = 0) -> pd.DataFrame:
        """A copy of ``trials`` with reports drawn from this observer.

        It answers the questions that ``trials`` has answers to. If there are none, it fills the empty report
        columns, or else reports both positions. Without a fit, ``parameters`` must give the noises.
        """
        spec, asked = self._spec_for(trials), questions_to_answer(trials)
        if not asked.any():
            return trials.copy()
        conditions = Conditions(trials, asked, spec.columns, bool(spec.recalibration))
        layout = ParameterLayout(spec, conditions)
        values = self._values(spec, layout)
        return draw_reports(spec, layout, values, trials, conditions.of_trial, asked, random_state)

    def _spec(self, responses: Responses) -> ObserverSpec:
        parameters, by = _mapping("parameters", self.parameters), _mapping("by", self.by)
        return check_parts(self, responses).with_parameters(parameters, by, self.veridical)

    def _columns(self) -> list[str]:
        """The condition columns that parameters differ by."""
        return [column for columns in by_columns(_mapping("by", self.by)).values() for column in columns]

    def _spec_for(self, trials: pd.DataFrame) -> ObserverSpec:
        """The observer that scores or simulates these trials, with a fit or without."""
        check_table(trials, self._columns())
        spec = self._spec(self.responses_ if hasattr(self, "responses_") else read_responses(self, trials))
        spec = spec.freeing(name for name in spec.optional if name in getattr(self, "free_", ()))
        responses, lapse = spec.responses, self._known_parameters(spec).get("lapse")
        if lapse and isinstance(responses, ContinuousReports) and questions_to_answer(trials)[:2].any():
            responses.check_range()
        return spec

    def _known_parameters(self, spec: ObserverSpec) -> dict[str, float]:
        """The parameters that have a value: as fitted, or else as given, or else the usual ones."""
        usual = {} if hasattr(self, "params_") else {"mu_p": 0.0, "sigma_motor": 0.0, "lapse": 0.0}
        if isinstance(self.model, ForcedFusion | Segregation):  # always "same", or never
            usual["criterion"] = np.inf if isinstance(self.model, ForcedFusion) else 0.0
        fixed = {name: value for name, value in spec.values.items() if value is not None}
        return usual | fixed | getattr(self, "params_", {})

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


def fit_quietly(observer: Observer, trials: pd.DataFrame) -> Observer:
    """A fitted copy, by the observer's own ``fit``. Its doubts are left to ``notes``, and not warned of."""
    token = _is_quiet.set(True)
    try:
        (fit := clone(observer)).fit(trials)
    finally:
        _is_quiet.reset(token)
    return fit


def _mapping(name: str, given: Any) -> Mapping:
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"{name} must be a dict with parameters' names as keys, but got {given!r}.")
    return given or {}
