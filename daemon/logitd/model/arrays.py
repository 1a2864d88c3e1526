"""Names for the array types that kernels take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Fields = NDArray[np.uint32]
Floats = NDArray[np.float64]
Records = NDArray[Any]  # has a structured type
Record = Any  # one of those, whose fields compiled code reads as attributes
