"""Cross-validation, calibration, permutation tests and the other analyses that a paper needs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
