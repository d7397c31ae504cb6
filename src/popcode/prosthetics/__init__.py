"""A simulated user who steers a cursor through a decoder. Lengths are in cm, and times in seconds."""

from .choice import ChoiceTask
from .comparison import compare, standard_decoders, sweep
from .days import compare_days
from .loop import ClosedLoop
from .neurons import Drift, VelocityTuning
from .session import Session
from .tasks import CenterOut, RandomTargets
from .user import User

__all__ = [
    "CenterOut",
    "ChoiceTask",
    "ClosedLoop",
    "Drift",
    "RandomTargets",
    "Session",
    "User",
    "VelocityTuning",
    "compare",
    "compare_days",
    "standard_decoders",
    "sweep",
]
