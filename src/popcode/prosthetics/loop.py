"""The closed loop: user, neurons, decoder, cursor, and back to the user."""

import math
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from ..core.checks import check_count, check_number, check_range
from ..encoding.population import Population
from ..encoding.tuning import Tuning
from .button import find_levels
from .neurons import Drift, as_population
from .plugging import connect, copied, refuse_hidden_memory, train
from .run import Run
from .session import Session
from .tasks import PRESS, CenterOut, CursorTask
from .user import User

GAINS = tuple(round(2 ** (k / 2), 2) for k in range(-3, 9))
SMOOTHINGS = (0.0, 0.15, 0.4)
FINALISTS = 4
PROBE_BINS = 256  # on which a decoder is checked for memory
CLICK_TRIALS = 16  # watched ones, on which a click's threshold is set
MAX_COUNTS = 2**32  # bins × neurons in a session in which every trial runs out of time


class ClosedLoop:
    """A user who does a task through a population of neurons. Decoders are tried in it.

    A decoder maps (bins, neurons) counts to (bins, dims) velocities in cm/s. In a task with a click, one
    more column is the press, which it learns as 0 or 15. A decoder is run through its ``stream()`` if it
    has one. Otherwise its ``predict`` is used, and refused if a bin's result depends on other bins.

    Parameters
    ----------
    population : Population, Tuning or int
        Neurons tuned to the velocity and any press, or how many to draw with `VelocityTuning.random`.
    task : CenterOut or RandomTargets
    user : User
    bin_width : float
        Seconds of spikes for each output of the decoder, which then holds until the next. The user and
        the cursor move in steps of at most 20 ms.

    Examples
    --------
    >>> import popcode as pc
    >>> loop = ClosedLoop(192)
    >>> session = loop.run(loop.calibrate(pc.KalmanDecoder()), n_trials=16)
    >>> session.summary()["success_rate"]
    1.0
    """

    def __init__(
        self,
        population: Population | Tuning | int = 192,
        *,
        task: CursorTask | None = None,
        user: User | None = None,
        bin_width: float = 0.02,
    ) -> None:
        self.task, self.user = task or CenterOut(), user or User()
        if not isinstance(self.task, CursorTask) or not isinstance(self.user, User):
            raise ValueError(
                f"task and user must be like CenterOut() and User(), but got {task!r}, {user!r}."
            )
        self.population = as_population(population, self.task)
        self.bin_width = check_number("bin_width", bin_width, 0.001, 2)

    def calibrate(self, decoder: Any, n_trials: int = 64, *, random_state: Any = 0) -> Any:
        """A copy of ``decoder``, fitted in open loop to the velocity of a cursor that the user watches.

        Parameters
        ----------
        decoder : object with ``fit(counts, velocity)``
            An estimator's ``duration`` is set to the bin width. A scikit-learn regressor with one output
            is fitted once for each axis.
        n_trials : int
        random_state : int or numpy.random.Generator
        """
        session = self.watch(n_trials, random_state=random_state)
        return train(decoder, session.counts, session.labels(session.velocity), self.bin_width)

    def refit(self, decoder: Any, session: Session) -> Any:
        """A copy of ``decoder``, fitted to what the user seemed to intend in a closed-loop session."""
        return train(decoder, session.counts, session.labels(session.turned_velocity()), session.bin_width)

    def watch(self, n_trials: int = 64, *, random_state: Any = 0) -> Session:
        """Open loop: the computer moves the cursor straight to each target while the user tries to."""
        self._check_size(n_trials)
        return self._start(random_state).play(n_trials)

    def run(
        self,
        decoder: Any,
        n_trials: int = 64,
        *,
        gain: float = 1.0,
        smoothing: float = 0.15,
        drift: Drift | None = None,
        learn_every: int | None = None,
        click_levels: tuple[float, float] | None = None,
        random_state: Any = 0,
    ) -> Session:
        """Let the user steer through a fitted decoder.

        Parameters
        ----------
        decoder : fitted estimator
        n_trials : int
        gain : float
            The factor from the decoded velocity to the cursor's.
        smoothing : float
            The time constant of the cursor's velocity, in seconds. 0.39 keeps 0.95 of it in a 20 ms step.
        drift : Drift, optional
            Changes the neurons after each trial. The loop keeps its own population; the session has theirs.
        learn_every : int, optional
            After this many trials, a copy of the decoder gets the start of each in ``partial_fit``, labeled
            with the velocity that the computer would have had toward the target. The session has that copy.
        click_levels : (float, float), optional
            The decoder's last output at rest and in a press. By default, they are measured on watched trials.
        random_state : int or numpy.random.Generator
        """
        gain, smoothing = check_number("gain", gain, 0, above=True), check_number("smoothing", smoothing, 0)
        self._check_size(n_trials)
        if learn_every is not None:
            check_count("learn_every", learn_every)
            if not hasattr(decoder, "partial_fit"):
                raise ValueError(f"learn_every needs a decoder with partial_fit, but {decoder!r} has none.")
        steering = decoder, gain, smoothing, self._plug_in(decoder, click_levels)
        return self._start(random_state, *steering).play(n_trials, drift, learn_every)

    def tune(
        self,
        decoder: Any,
        n_trials: int = 48,
        *,
        gains: ArrayLike = GAINS,
        smoothings: ArrayLike = SMOOTHINGS,
        random_state: Any = 0,
    ) -> dict[str, Any]:
        """The ``gain`` and ``smoothing`` for `run` with the shortest trials, failures included.

        Parameters
        ----------
        decoder : fitted estimator
        n_trials : int
            Every pair of settings gets a sixth of these, and the best few then get them all.
        gains, smoothings : one value or several
            The settings to try. Smoothings are in seconds.
        random_state : int or numpy.random.Generator
            Use another for the test, so that it is on new trials.
        """
        seed = np.random.default_rng(random_state).integers(2**63)
        gains, smoothings = check_range("gain", gains, 0, above=True), check_range("smoothing", smoothings, 0)
        settings = list(product(gains.ravel().tolist(), smoothings.ravel().tolist()))
        if not settings:
            raise ValueError("There must be at least one gain and one smoothing to try, but a list is empty.")
        self._check_size(n_trials)
        click_levels = self._plug_in(decoder)
        # A good setting early cuts the rest short, and the best gain is seldom far from 2.
        settings.sort(key=lambda setting: abs(math.log(setting[0] / 2)))

        def ranked(
            settings: list[tuple[float, float]], n_trials: int, slack: float
        ) -> list[tuple[float, float]]:
            costs: list[tuple[int, float]] = []
            for setting in settings:
                patience = slack * min(costs)[0] if costs else math.inf
                session = self._start(seed, decoder, *setting, click_levels).play(n_trials, patience=patience)
                distance = np.linalg.norm(session.target - session.position, axis=1).mean()
                costs.append((_cost(session), distance))
            return [setting for _, setting in sorted(zip(costs, settings, strict=True))]

        if len(settings) > FINALISTS:
            settings = ranked(settings, max(check_count("n_trials", n_trials) // 6, 1), 1.4)[:FINALISTS]
        gain, smoothing = ranked(settings, n_trials, 1)[0] if len(settings) > 1 else settings[0]
        return {"gain": gain, "smoothing": smoothing}

    def _start(self, random_state: Any, *steering: Any) -> Run:
        return Run(self.population, self.task, self.user, self.bin_width, random_state, *steering)

    def _plug_in(self, decoder: Any, click_levels: Any = None) -> tuple[float, float] | None:
        """Check that the loop can run the decoder, and give the levels of its click, if the task has one."""
        rng = np.random.default_rng(0)
        intentions = rng.normal(0, self.user.top_speed / 2, (PROBE_BINS, self.task.n_outputs))
        try:
            refuse_hidden_memory(
                decoder, self.population.sample(intentions, self.bin_width, random_state=rng)
            )
            decode = connect(copied(decoder) if self.task.click else decoder, self.task)
            if click_levels is not None:
                levels = check_range("click_levels", click_levels)
                if levels.shape != (2,) or not self.task.click:
                    raise ValueError(
                        "click_levels must be (at rest, in a press), and needs a task with a click."
                    )
                return float(levels[0]), float(levels[1])
            if not self.task.click:
                return None
            session = self.watch(CLICK_TRIALS, random_state=rng)
            outputs = decode(session.counts)
            return find_levels(
                outputs[:, -1], session.labels(session.velocity)[:, -1] > PRESS / 2, self.bin_width
            )
        except NotFittedError:
            raise NotFittedError(
                f"{decoder!r} is not fitted. Run the copy that loop.calibrate(decoder) returns."
            ) from None

    def _check_size(self, n_trials: int) -> None:
        bins = check_count("n_trials", n_trials) * self.task.time_limit / self.bin_width
        if bins * self.population.n_neurons > MAX_COUNTS:
            raise ValueError(
                f"{n_trials:,} trials of {self.population.n_neurons:,} neurons could need over "
                f"{MAX_COUNTS:,} counts in memory. Run several shorter sessions."
            )

    def __repr__(self) -> str:
        neurons = f"{self.population.n_neurons} neurons in {self.bin_width:g} s bins"
        return f"ClosedLoop({neurons}, {self.task}, {self.user})"


def _cost(session: Session) -> int:
    """The steps that a session took. A false click ends its trial early, but costs as much as any failure."""
    limit = round(session.task.time_limit / session.step)
    return len(session.position) + sum(
        limit - (t.stop - t.first) for t in session.outcomes if t.clicked and not t.success
    )
