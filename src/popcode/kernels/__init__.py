"""The hot loops, compiled with Numba.

Each loop's docstring gives the plain equation that it computes, and ``tests/kernels`` holds it to that
equation. Loops take and return arrays, check nothing, and import nothing from the rest of popcode.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
