"""The Kalman decoder."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_count, check_flag, check_number, check_option
from ..core.parallel import single_threaded_blas
from ..dynamics.kalman import KalmanFilter, StateSpaceModel, estimate_states, join_states
from .gaussian_posterior import GaussianPosterior
from .guards.left_out import blanked
from .motor.base import MotorDecoder, MotorStream
from .motor.experience import Experience
from .motor.kalman_fit import MAX_LEAD, ModelSums, find_lead, window
from .motor.kalman_readout import SpeedReadout, fit_readout
from .motor.training import TrainingSet, chunk_rows, each_fold
from .runs import Runs

MAX_DIMS = 32
MAX_NEURONS = 6_000  # the sums of their products then take 3 GiB


class KalmanDecoder(MotorDecoder):
    """A Kalman filter for movement, with calibrated covariances (after Wu et al. 2006).

    The state holds the movement and its speed over a window of past and future bins, placed by the
    neurons' lead, and the slow noise that neurons share. Activity is linear in that state. The estimate is
    the state's current movement, times a gain that follows the decoded speed. That gain and the size of
    the covariances are learned on held-out blocks of the training data. A neuron that is NaN is left out
    of that bin exactly, and the covariance grows to match.

    Parameters
    ----------
    smooth : bool
        Whether estimates also use the later bins of their run. ``stream()`` never does.
    lead : int or "auto"
        The bins by which activity precedes movement; negative if it follows.
    half_life : float, optional
        The bins of later ``partial_fit`` calls after which a bin counts half. By default, none is forgotten.
    robust : bool
        Leave artifacts, lost tracking and absent units out of the fit, as ``left_out_`` then tells. Later,
        take a channel that has gone implausibly silent or wild as not recorded.

    Attributes
    ----------
    lead_ : int
    window_ : (shifts,) array
        The bins, counted from now, that the state holds.
    model_ : StateSpaceModel
        The matrices. For each of ``window_``, the state has ``y`` as z-scores and then their length less
        its mean. The shared noise comes last.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> velocity = np.sin(np.arange(2003)[:, None] / [9, 14])
    >>> X = rng.poisson(np.exp(velocity[3:] @ rng.normal(0, 0.5, (2, 40))))  # three bins ahead
    >>> decoder = KalmanDecoder().fit(X[:1500], velocity[:1500])
    >>> decoder.lead_, decoder.score(X[1500:], velocity[1500:2000]) > 0.95
    (3, True)
    >>> decoder.stream().step(X[1500]).shape
    (2,)
    """

    lead_: int
    usual_speed_: float
    readout_: SpeedReadout
    smoothed_readout_: SpeedReadout | None

    def __init__(
        self,
        *,
        smooth: bool = False,
        lead: int | str = "auto",
        half_life: float | None = None,
        robust: bool = True,
    ) -> None:
        self.smooth = smooth
        self.lead = lead
        self.half_life = half_life
        self.robust = robust

    def predict(
        self,
        X: Any,
        groups: ArrayLike | None = None,
        return_std: bool = False,
        *,
        duration: ArrayLike | None = None,
    ) -> Any:
        """The estimate for each bin, shaped like the fit's ``y``; with ``return_std``, also its sd."""
        return self._predict(self._read(X, groups, duration), bool(return_std))

    def posterior(
        self, X: Any, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> GaussianPosterior:
        """The mean and covariance of the movement in each bin."""
        return self._gaussians(*join_states(self._states(self._read(X, groups, duration))))

    def _write(self, runs: Runs, outputs: Sequence[Any]) -> None:
        if len(outputs) == 1 and not self.smooth:
            super()._write(runs, outputs)
            return
        for rows, *states in self._states(runs):
            posterior = self._gaussians(*states)
            for k, values in enumerate([posterior.mean, posterior.sd][: len(outputs)]):
                outputs[k][rows] = values

    def _states(self, runs: Runs) -> Iterator[tuple[slice, Floats, Floats]]:
        chunk, n_states = chunk_rows(self.n_features_in_), len(self.readout_.offset) + 1
        guard = self._guard_in_use()
        X = blanked(runs.X, guard.faults(runs.X)) if guard else runs.X
        return estimate_states(self.model_, X, runs.borders, chunk, n_states, self.smooth)

    def _gaussians(self, means: Floats, covariances: Floats) -> GaussianPosterior:
        readout = (self.smooth and self.smoothed_readout_) or self.readout_
        mean = readout.mean(means).reshape(len(means), *self.target_shape_)
        return GaussianPosterior(mean, readout.covariance(means, covariances))

    def stream(self) -> "KalmanStream":
        return KalmanStream(self)

    def _fit(self, training: TrainingSet, past: Experience | None) -> list[StateSpaceModel]:
        """Returns the model that lacks each fold."""
        self._check(training)
        if past and self.lead not in ("auto", self.lead_):
            self._refuse_change("lead")
        readouts = (self.readout_, self.smoothed_readout_) if past else (None, None)
        past = past or Experience.start(training, training.y)
        y = (training.y - past.center) / past.scale
        speed = np.linalg.norm(y, axis=1)
        if past.sums is None:
            self.lead_ = find_lead(training, y) if self.lead == "auto" else int(self.lead)
            self.window_, self.usual_speed_ = window(self.lead_), float(training.known_part(speed).mean())
        sums = ModelSums(
            training, np.column_stack([y, speed - self.usual_speed_]), self.window_, past.as_folds()
        )
        with single_threaded_blas():  # NumPy's and SciPy's pools of threads would fight over small matrices
            self.model_, models = sums.model(), each_fold(sums.model)
        self.readout_ = fit_readout(training, models, past, readouts[0], False)
        self.smoothed_readout_ = (
            fit_readout(training, models, past, readouts[1], True) if self.smooth else None
        )
        self.experience_ = past.after(training, sums.totals())
        return models

    def _check(self, training: TrainingSet) -> None:
        check_flag("smooth", self.smooth)
        if isinstance(self.lead, str):
            check_option("lead, if not a number,", self.lead, ["auto"])
        else:
            check_number("lead", check_count("lead", self.lead, -MAX_LEAD), high=MAX_LEAD)
        if training.y.shape[1] > MAX_DIMS or self.n_features_in_ > MAX_NEURONS:
            raise ValueError(
                f"KalmanDecoder takes up to {MAX_NEURONS:,} neurons and {MAX_DIMS} dimensions of y, but got "
                f"{self.n_features_in_:,} and {training.y.shape[1]:,}. Reduce them first, for example by PCA."
            )


class KalmanStream(MotorStream):
    """The causal filter, a bin at a time."""

    def __init__(self, decoder: KalmanDecoder) -> None:
        super().__init__(decoder)
        self.filter, self.readout = KalmanFilter(decoder.model_), decoder.readout_

    def reset(self) -> None:
        self.filter.reset()

    def _decode(self, X: Any, starts: np.ndarray) -> Floats:
        return self.readout.mean(self.filter.advance(X, starts).means)
