"""The schemas of the spaces with walls, whose constructors check what they get."""

from ...core.arena import Arena
from ...core.directed import DirectedTrack
from ...core.track import Track
from .parts import by_arguments

SCHEMAS = by_arguments(Track, Arena, DirectedTrack)
