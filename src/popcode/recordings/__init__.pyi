from .pseudo import PseudoPopulation as PseudoPopulation
from .recording import Recording as Recording
from .samples import Samples as Samples
from .signal import Signal as Signal
from .spikes import Spikes as Spikes
from .stability import unstable_units as unstable_units
from .traces import Traces as Traces
from .windows import time_bins as time_bins
