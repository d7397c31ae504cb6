"""Several observers fitted to several people."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..core.checks import Indices, check_count, check_option, listed
from ..core.jobs import parallel_map
from ..fusion.named import model_name
from .group import group_frequencies
from .observer import Observer, fit_quietly
from .parameters import family
from .responses import ContinuousReports
from .trials import REPORTS, check_table, condition_numbers, split_subjects

MAX_FOLDS = 500
CRITERIA = ("cv_log_likelihood", "aic", "bic", "log_likelihood")

Observers = Mapping[str, Observer] | Iterable[Observer]


@dataclass(repr=False, eq=False)
class ObserverComparison:
    """The result of `compare_observers`.

    Attributes
    ----------
    table : DataFrame
        One row for each subject and model: ``n_reports``, ``n_free``, ``log_likelihood``, ``aic``, ``bic``,
        ``cv_log_likelihood`` (if cross-validated), ``converged`` and ``notes``.
    fits : dict
        The fitted ``Observer`` for each (subject, model).
    """

    table: pd.DataFrame
    fits: dict[tuple[Hashable, str], Observer]

    @property
    def criterion(self) -> str:
        """What models are ranked by: the held-out log-likelihood if there is one, and otherwise BIC."""
        return "cv_log_likelihood" if "cv_log_likelihood" in self.table else "bic"

    def differences(self, criterion: str | None = None) -> pd.DataFrame:
        """How far each model (column) is behind each subject's (row) best, in the criterion's units."""
        name = check_option(
            "criterion", criterion or self.criterion, [c for c in CRITERIA if c in self.table]
        )
        scores = self.table.pivot_table(name, "subject", "model", sort=False) * (
            1 if name in ("aic", "bic") else -1
        )
        return scores.sub(scores.min(axis=1), axis=0)

    def summary(self, criterion: str | None = None) -> pd.DataFrame:
        """Each model's scores summed over subjects, and for how many it ``wins``. The best comes first."""
        behind = self.differences(criterion)
        totals = self.table.groupby("model")[[name for name in CRITERIA if name in self.table]].sum()
        return totals.assign(wins=(behind == 0).sum()).loc[behind.sum().sort_values(kind="stable").index]

    def group(self, criterion: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """How common each model is among people like these, by random-effects model selection.

        Each model has its expected ``frequency``, with the ``low`` and ``high`` of a credible interval, and
        the probability that it is the most frequent: ``exceedance``, and ``protected_exceedance``, which
        allows that all are equally frequent. ``attrs["omnibus_risk"]`` is the probability of that. The best
        comes first.
        """
        in_nats = 0.5 if (criterion or self.criterion) in ("aic", "bic") else 1
        table = group_frequencies(-in_nats * self.differences(criterion), level)
        return table.sort_values("frequency", ascending=False, kind="stable")

    def parameters(
        self, level: float | None = None, *, n_jobs: int | None = None, progress: bool = True
    ) -> pd.DataFrame:
        """Each fitted parameter's ``estimate``; with a ``level``, also its ``low`` and ``high``."""
        fits = self.fits.values()
        if level is None:
            tables = [
                pd.DataFrame({"estimate": {name: fit.params_[name] for name in fit.free_}}) for fit in fits
            ]
        else:
            work = partial(Observer.intervals, level=level)
            tables = parallel_map(work, fits, n_jobs=n_jobs, progress=progress, description="Profiling")
        return pd.concat(tables, keys=list(self.fits), names=["subject", "model", "parameter"]).reset_index()

    def __repr__(self) -> str:
        return f"Sums over subjects, best {self.criterion} first:\n{self.summary().round(1)}"


def compare_observers(
    observers: Observers,
    trials: pd.DataFrame,
    *,
    cv: int | str | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> ObserverComparison:
    """Fit each observer to each person, and score it by AIC, BIC and, if asked, cross-validation.

    Parameters
    ----------
    observers : dict or list of Observer
        By name. In a list, each takes its model's name.
    trials : DataFrame
        As for ``Observer``. A column ``subject`` tells people apart.
    cv : int or str, optional
        A number of folds, each with its share of every condition; "conditions", to leave out one condition
        at a time; or a column, such as a session, to leave out each of its values. Folds are fitted afresh.
    random_state : int
        For the folds.
    n_jobs, progress
        Fits run in parallel on joblib's current backend, with the same result for any number of workers.

    Examples
    --------
    >>> import popcode as pc
    >>> trials = pd.DataFrame({"audio": [-10, 0, 10, 10] * 50, "visual": [0, 10, 10, -10] * 50})
    >>> person = pc.Observer(pc.RidgePrior(sigma_o=4), parameters={"sigma_a": 6, "sigma_v": 2})
    >>> observers = [pc.Observer(pc.ForcedFusion()), pc.Observer(pc.RidgePrior())]
    >>> list(pc.compare_observers(observers, person.simulate(trials), cv=3).summary().index)
    ['ridge', 'forced']
    """
    named = name_observers(observers)
    columns = [column for observer in named.values() for column in observer._columns()]
    people = split_subjects(check_table(trials, columns))
    folds = {subject: _folds(own, cv, columns, random_state) for subject, own in people.items()}
    keys = [(subject, name) for subject in people for name in named]
    jobs = [(subject, named[name], people[subject], folds[subject]) for subject, name in keys]
    results = parallel_map(
        _fit_and_score, jobs, n_jobs=n_jobs, progress=progress, description="Fitting observers"
    )
    rows = [
        {"subject": subject, "model": name} | row
        for (subject, name), (_, row) in zip(keys, results, strict=True)
    ]
    return ObserverComparison(
        pd.DataFrame(rows), {key: fit for key, (fit, _) in zip(keys, results, strict=True)}
    )


def name_observers(observers: Observers | Mapping[str, Any]) -> dict[str, Observer]:
    """Observers by name, if their likelihoods can be compared."""
    given = list(observers.values() if isinstance(observers, Mapping) else np.atleast_1d(observers))  # type: ignore
    if not given or not all(isinstance(each, Observer) for each in given):
        raise ValueError(f"observers must be a dict or a list of Observer objects, but got {observers!r}.")
    names = list(observers) if isinstance(observers, Mapping) else [model_name(each.model) for each in given]
    if len(set(names)) < len(names):
        raise ValueError(
            f"Two observers have the same model ({listed(names)}). Give a dict, with a name for each."
        )
    if len({isinstance(each.choices, str | None) for each in given}) > 1:
        raise ValueError(
            "Some observers have choices and some have none, but probabilities and densities do not compare."
        )
    return dict(zip(names, given, strict=True))


def _folds(trials: pd.DataFrame, cv: int | str | None, columns: list[str], seed: int) -> Indices | None:
    if cv is None:
        return None
    if cv == "conditions":
        folds = condition_numbers(trials, columns)
    elif isinstance(cv, str):
        folds = pd.factorize(check_table(trials, [cv])[cv], use_na_sentinel=False)[0]
    else:
        order = np.lexsort(
            [np.random.default_rng(seed).random(len(trials)), condition_numbers(trials, columns)]
        )
        folds = np.argsort(order) % check_count("cv", cv, 2)
    if not 2 <= (n_folds := len(np.unique(folds))) <= MAX_FOLDS:
        raise ValueError(
            f"Cross-validation takes 2 to {MAX_FOLDS} folds for each person, but cv={cv!r} gives {n_folds}."
        )
    return folds


def _fit_and_score(
    job: tuple[Hashable, Observer, pd.DataFrame, Indices | None],
) -> tuple[Observer, dict[str, Any]]:
    subject, observer, trials, folds = job
    try:
        fit = fit_quietly(observer, trials)
        held_out, n_failed = (None, 0) if folds is None else _cross_validate(fit, trials, folds)
    except ValueError as error:
        raise ValueError(f"Subject {subject}: {error}" if "subject" in trials else str(error)) from None
    row = {"n_reports": fit.n_reports_, "n_free": len(fit.free_), "log_likelihood": fit.log_likelihood_}
    row |= {"aic": fit.aic_, "bic": fit.bic_} | ({} if held_out is None else {"cv_log_likelihood": held_out})
    notes = fit.notes() + [f"{n_failed} of the folds' fits did not converge."] * bool(n_failed)
    return fit, row | {"converged": fit.converged_, "notes": " ".join(notes)}


def _cross_validate(fit: Observer, trials: pd.DataFrame, folds: Indices) -> tuple[float, int]:
    """The trials' log-likelihood when each fold is left out of a fit, and how many of those fits failed."""
    observer, responses = clone(fit), fit.responses_
    if isinstance(responses, ContinuousReports) and responses.low < responses.high:
        observer.choices, observer.lapse_range = "continuous", (responses.low, responses.high)

    def only(rows: np.ndarray) -> pd.DataFrame:
        if not fit.recalibration:
            return trials[rows]
        return trials.assign(**{name: trials[name].where(rows) for name in REPORTS if name in trials})

    total, n_failed = 0.0, 0
    for fold in np.unique(folds):
        part = fit_quietly(observer, only(folds != fold))
        # Having seen no lapse does not rule one out, so a fitted rate counts as at least half of one.
        # Otherwise a single stray report could decide a comparison.
        for name in (name for name in part.free_ if family(name) == "lapse"):
            part.params_[name] = max(part.params_[name], 0.5 / (part.n_reports_ + 1))
        total, n_failed = total + part.score(only(folds == fold)), n_failed + (not part.converged_)
    return total, n_failed
