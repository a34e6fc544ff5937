"""From reflectance to a graph's int8 input."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

_STRIP_PX = 15360
"""OpenBLAS has a quicker way with products of under a million terms, such as 8 × 8 × this."""


class InputMap:
    """`input = matrix @ reflectance + offset`, rounded and saturated."""

    def __init__(self, matrix: ArrayLike, offset: ArrayLike) -> None:
        self._matrix = np.asarray(matrix, np.float32)
        self._offsets = np.asarray(offset, np.float32)[:, None].repeat(_STRIP_PX, axis=1)

    def write(self, planes: NDArray[np.float32], out: NDArray[np.int8]) -> None:
        """From (band, row, column) to the first rows of (pixel, input)."""
        bands, rows, columns = planes.shape
        height = max(_STRIP_PX // columns, 1)
        offsets = self._offsets if columns <= _STRIP_PX else self._offsets[:, :1].repeat(columns, 1)
        for top in range(0, rows, height):
            # Copying a band at a time and then multiplying takes half as long as multiplying
            # straight from the cube, whose planes lie far apart.
            steps = self._matrix @ planes[:, top : top + height].copy().reshape(bands, -1)
            # OpenCV rounds and saturates, where a numpy cast would wrap round.
            rounded = cv2.add(steps, offsets[:, : steps.shape[1]], dtype=cv2.CV_8S)
            cv2.transpose(rounded, dst=out[top * columns :][: rounded.shape[1]])
