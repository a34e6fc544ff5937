"""From reflectance to a graph's int8 input."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

_STRIP_PX = 15360
"""OpenBLAS has a quicker way with products of under a million terms, such as 8 × 8 × this."""


class InputMap:
    """`input = matrix @ reflectance + offset`, rounded and saturated."""

    def __init__(self, matrix: ArrayLike, offset: ArrayLike) -> None:
        self._matrix = np.column_stack([matrix, offset]).astype(np.float32)

    def write(self, planes: NDArray[np.float32], out: NDArray[np.int8]) -> None:
        """From (band, row, column) to the first rows of (pixel, input)."""
        bands, rows, columns = planes.shape
        height = min(max(_STRIP_PX // columns, 1), rows)
        # Copying a band at a time and then multiplying takes half as long as multiplying straight
        # from the cube, whose planes lie far apart. A plane of ones carries the offset.
        strips = np.empty((bands + 1, height, columns), np.float32)
        strips[-1] = 1
        for top in range(0, rows, height):
            strip = strips[:, : rows - top]
            strip[:-1] = planes[:, top : top + height]
            steps = self._matrix @ strip.reshape(bands + 1, -1)
            # OpenCV rounds and saturates, where a numpy cast would wrap round.
            rounded = cv2.addWeighted(steps, 1, steps, 0, 0, dtype=cv2.CV_8S)
            cv2.transpose(rounded, dst=out[top * columns :][: rounded.shape[1]])
