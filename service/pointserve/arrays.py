"""Names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.floating[Any]]
"""(n, 3) coordinates in a file's own frame, units and precision."""

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int32]
Keys = NDArray[np.int64]
Colours = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Feeds = dict[str, NDArray[Any]]
"""A graph's inputs by name."""
