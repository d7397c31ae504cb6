"""Population bursts, and whether the spikes in them trace a path through a decoder's space."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
