from .bursts import find_bursts as find_bursts
from .decoding import DecodedEvent as DecodedEvent
from .decoding import decode_events as decode_events
from .scoring import score_events as score_events
