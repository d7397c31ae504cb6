"""Public neural recordings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.checks import Floats
from ..io.arrays import read_arrays
from ..io.spikes import read_recording, read_spikes
from ..recordings.recording import Recording
from ..recordings.signal import Signal
from ..recordings.spikes import Spikes
from .sources import fetch

_TRACK_RUN = (4430, 5370)  # seconds; the rat is off the track before and after
_TRACK_CLOCK = 30_000  # Hz
_TRACK_RECORD = np.dtype([("time", "<u4"), ("position", "<u2", 2), ("second_light", "<u2", 2)])


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """A recording that is ready to fit. Its loader says which of the last four attributes it has.

    Attributes
    ----------
    X : (samples, neurons) array
        Spike counts.
    y : (samples,) or (samples, dims) array
    groups : (samples,) array or None
        Unbroken runs of time bins. Separate trials have none.
    duration : float
        The seconds that a row covers.
    citation : str
        Whom to credit.
    position, trains, spikes, trials
    """

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    duration: float
    citation: str
    position: Floats | None = None
    trains: np.ndarray | None = None
    spikes: Spikes | None = None
    trials: pd.DataFrame | None = None

    def __repr__(self) -> str:
        n_rows, n_neurons = self.X.shape
        return f"Dataset({n_rows:,} samples of {self.duration:g} s × {n_neurons} neurons; {self.citation})"


def load_hand_velocity() -> Dataset:
    """Monkey motor cortex during reaching: 15,536 bins of 0.05 s × 171 neurons.

    ``y`` is the hand's velocity in cm/s and ``position`` its position in cm, each (bins, 2).
    """
    arrays = read_arrays(fetch("hand_velocity"))
    X = np.ascontiguousarray(arrays["spikes"].T, dtype=np.int32)
    citation = (
        "Stevenson et al. (2011), Statistical assessment of the stability of neural movement "
        "representations, J Neurophysiol 106:764-774. From github.com/KordingLab/spykesML."
    )
    velocity, position = (100 * arrays[name][:2].T.copy() for name in ("handVel", "handPos"))  # from meters
    return Dataset(X, velocity, np.zeros(len(X), dtype=int), 0.05, citation, position=position)


def load_reaches() -> Dataset:
    """Monkey cortex: 210 reaches to 7 targets × 61 neurons, counted over 0.4 s.

    ``y`` is "reach1" to "reach7". ``trains`` has the same spikes in 1 ms bins: (trials, neurons, 400).
    The rows are sorted by target, so evaluate them with ``ordered=False``.
    """
    arrays = read_arrays(fetch("reaches"))
    trains = np.array(arrays["D.data"], dtype=np.uint8)
    citation = (
        "Cowley et al. (2013), DataHigh: graphical user interface for visualizing and interacting with "
        "high-dimensional neural activity, J Neural Eng 10:066012; Yu et al. (2009). "
        "From github.com/BenjoCowley/DataHigh."
    )
    return Dataset(
        trains.sum(axis=2, dtype=np.int32),
        np.array(arrays["D.condition"]),
        None,
        0.4,
        citation,
        trains=trains,
    )


def load_linear_track(bin_width: float = 0.2, *, min_speed: float = 20.0) -> Dataset:
    """Rat hippocampus on a linear track: 31 units, in bins of ``bin_width`` seconds.

    ``y`` is the distance along the track, in camera pixels. Bins in which the rat moves at less than
    ``min_speed`` pixels a second are left out, and ``groups`` numbers the runs between them. ``spikes``
    has the spike times.
    """
    spikes = read_spikes(fetch("linear_track_spikes"), name="spikes.time")
    spikes = spikes.select([unit for unit in spikes.units if len(spikes.times(unit))])
    records = np.frombuffer(
        fetch("linear_track_position").read_bytes().split(b"<End settings>\n")[1], _TRACK_RECORD
    )
    times = records["time"] / _TRACK_CLOCK
    on_track = (times >= _TRACK_RUN[0]) & (times <= _TRACK_RUN[1])
    points = records["position"][on_track] - records["position"][on_track].mean(axis=0)
    axis = np.linalg.eigh(points.T @ points)[1][:, -1]
    along = points @ axis * np.sign(axis[0])
    position = Signal(times[on_track], along - along.min())

    samples = Recording(spikes, signals={"position": position}).by_time(bin_width, "position")
    middle = np.asarray(samples.starts) + bin_width / 2
    speed = np.abs(position.average(middle, middle + 0.5) - position.average(middle - 0.5, middle)) / 0.5
    moving = np.nan_to_num(speed) >= min_speed
    runs = np.unique(np.cumsum(~moving)[moving], return_inverse=True)[1]
    citation = "The example data of nelpy, from github.com/nelpy/example-data."
    return Dataset(
        samples.X.to_numpy()[moving], np.asarray(samples.y)[moving], runs, bin_width, citation, spikes=spikes
    )


def load_licking(window: tuple[float, float] = (3.0, 5.0)) -> Dataset:
    """A mouse licks left or right: 175 correct trials × 4 units, counted in ``window`` after each start.

    ``y`` is "lick left" or "lick right". ``spikes`` has the spike times, and ``trials`` these trials' rows.
    """
    recording = read_recording(fetch("licking"))
    recording.intervals["trials"] = trials = recording.table().query("response == 'correct'")
    samples = recording.by_trial("type", window=window)
    citation = "DANDI Archive, dandiset 000009, subject anm00239123. From github.com/hdmf-dev/hdmf-zarr."
    return Dataset(
        samples.X.to_numpy(),
        np.asarray(samples.y),
        None,
        samples.duration,
        citation,
        spikes=recording.spikes,
        trials=trials,
    )
