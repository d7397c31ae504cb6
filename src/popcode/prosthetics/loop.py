"""The closed loop: user, neurons, decoder, cursor, and back to the user."""

import math
from collections import deque
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from ..core.checks import Floats, check_count, check_number, check_range
from ..encoding.population import Population
from ..encoding.tuning import Tuning
from .neurons import Drift, as_pairs, as_population
from .plugging import connect, train
from .screen import Screen
from .session import Session
from .tasks import CenterOut, CursorTask
from .user import Frame, Pilot, User

LONGEST_STEP = 0.02
GAINS = tuple(round(2 ** (k / 2), 2) for k in range(-3, 9))
SMOOTHINGS = (0.0, 0.15, 0.4)
FINALISTS = 4
GUIDE_SPEED, GUIDE_BRAKING, GUIDE_WAIT = 10.0, 0.2, 0.2  # cm/s, s, s
MAX_COUNTS = 2**32  # bins × neurons in a session in which every trial runs out of time


class ClosedLoop:
    """A user who does a task through a population of neurons. Decoders are tried in it.

    A decoder maps (bins, neurons) counts to (bins, 2) velocities in cm/s. It is run through its
    ``stream()`` if it has one, and otherwise through ``predict``.

    Parameters
    ----------
    population : Population, Tuning or int
        Neurons tuned to intended velocity, or how many to draw with `VelocityTuning.random`.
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
        self.population, self.task, self.user = as_population(population), task or CenterOut(), user or User()
        if not isinstance(self.task, CursorTask) or not isinstance(self.user, User):
            raise ValueError(
                f"task and user must be like CenterOut() and User(), but got {task!r}, {user!r}."
            )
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
        return train(decoder, session.counts, session.binned(session.velocity), self.bin_width)

    def refit(self, decoder: Any, session: Session) -> Any:
        """A copy of ``decoder``, fitted to what the user seemed to intend in a closed-loop session."""
        return train(decoder, session.counts, session.binned(session.turned_velocity()), session.bin_width)

    def watch(self, n_trials: int = 64, *, random_state: Any = 0) -> Session:
        """Open loop: the computer moves the cursor straight to each target while the user tries to."""
        return self._simulate(None, n_trials, 1.0, 0.0, None, random_state)

    def run(
        self,
        decoder: Any,
        n_trials: int = 64,
        *,
        gain: float = 1.0,
        smoothing: float = 0.15,
        drift: Drift | None = None,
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
        random_state : int or numpy.random.Generator
        """
        gain, smoothing = check_number("gain", gain, 0, above=True), check_number("smoothing", smoothing, 0)
        try:
            return self._simulate(connect(decoder), n_trials, gain, smoothing, drift, random_state)
        except NotFittedError:
            raise NotFittedError(
                f"{decoder!r} is not fitted. Run the copy that loop.calibrate(decoder) returns."
            ) from None

    def tune(
        self,
        decoder: Any,
        n_trials: int = 48,
        *,
        gains: ArrayLike = GAINS,
        smoothings: ArrayLike = SMOOTHINGS,
        random_state: Any = 0,
    ) -> dict[str, float]:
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
        # A good setting early cuts the rest short, and the best gain is seldom far from 2.
        settings.sort(key=lambda setting: abs(math.log(setting[0] / 2)))

        def ranked(
            settings: list[tuple[float, float]], n_trials: int, slack: float
        ) -> list[tuple[float, float]]:
            costs: list[tuple[int, float]] = []
            for setting in settings:
                patience = slack * min(costs)[0] if costs else math.inf
                session = self._simulate(connect(decoder), n_trials, *setting, None, seed, patience)
                costs.append((len(session.position), np.hypot(*(session.target - session.position).T).mean()))
            return [setting for _, setting in sorted(zip(costs, settings, strict=True))]

        if len(settings) > FINALISTS:
            settings = ranked(settings, max(check_count("n_trials", n_trials) // 6, 1), 1.4)[:FINALISTS]
        gain, smoothing = ranked(settings, n_trials, 1)[0] if len(settings) > 1 else settings[0]
        return {"gain": gain, "smoothing": smoothing}

    def _simulate(
        self,
        decode: Callable[[np.ndarray], Floats] | None,
        n_trials: int,
        gain: float,
        smoothing: float,
        drift: Drift | None,
        random_state: Any,
        patience: float = math.inf,
    ) -> Session:
        """Nothing on the screen reaches the neurons within one delay, so each pass does that many steps."""
        self._check_size(n_trials)
        per_bin = math.ceil(self.bin_width / LONGEST_STEP - 1e-9)
        step, population = self.bin_width / per_bin, self.population
        target_rng, spike_rng, drift_rng = np.random.default_rng(random_state).spawn(3)
        screen = Screen(self.task, self.task.targets(target_rng), step, smoothing)
        pilot = Pilot(self.user, step, learns=decode is not None)
        frames, commands = [Frame(0j, 0j, 0j)] * pilot.n_frames, deque([0j] * per_bin)
        intentions, bins, waiting, drifted = [], [], np.empty((0, population.n_neurons), dtype=int), 0
        while len(screen.trials) < n_trials and len(screen.frames) <= patience:
            intentions.append(as_pairs(pilot.respond(frames)))
            counts = population.noise.sample(population.rates(intentions[-1]) * step, step, spike_rng)
            if per_bin > 1:
                counts = np.vstack([waiting, counts])
                counts, waiting = np.split(counts, [len(counts) // per_bin * per_bin])
                counts = counts.reshape(-1, per_bin, population.n_neurons).sum(axis=1)
            bins.append(counts)
            if decode and len(counts):
                commands.extend((decode(counts) @ [gain, 1j * gain]).repeat(per_bin).tolist())
            for _ in frames:
                screen.move(commands.popleft() if decode else _guide(screen))
            frames = screen.frames[-pilot.n_frames :]
            if drift and screen.first > drifted:
                population = drift.apply(population, (screen.first - drifted) * step, random_state=drift_rng)
                drifted = screen.first

        outcomes = screen.trials[:n_trials]
        n_steps = outcomes[-1].stop if len(outcomes) == n_trials else len(screen.frames)
        position, velocity, target = map(as_pairs, zip(*screen.frames[:n_steps], strict=True))
        record = (
            position,
            velocity,
            target,
            np.vstack(intentions)[:n_steps],
            np.vstack(bins)[: n_steps // per_bin],
        )
        return Session(self.task, step, self.bin_width, gain, smoothing, *record, population, outcomes)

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


def _guide(screen: Screen) -> complex:
    """The computer's velocity: it waits a reaction time, goes straight, and brakes near the target."""
    gap, waited = screen.target - screen.position, (len(screen.frames) - screen.first) * screen.step
    return gap / max(abs(gap) / GUIDE_SPEED, GUIDE_BRAKING) * (waited >= GUIDE_WAIT)
