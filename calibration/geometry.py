"""Where each band sees each point of the table, and resampling onto one grid in millimetres."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyval2d, polyvander
from numpy.typing import ArrayLike, NDArray

from calibration.crew import split
from calibration.stored import Stored

DEGREE = 5

_STRIP_PX = 1 << 16
"""Maps are made a strip at a time: they stay in cache, and BLAS starts no threads for them."""
_MARGIN_PX = 4
"""For interpolation, for mending bad pixels, and for the curve between sampled columns."""


class Geometry(Stored):
    """One polynomial per band, holding perspective, lens distortion and the filter's own warp.

    Table positions are millimetres from the centre of the field, along the sensor's axes.
    """

    coefficients: list[list[list[list[float]]]]
    """(band, axis, i, j): sensor x or y is the sum of `c * (y/reach)**i * (x/reach)**j`."""
    reach_mm: float
    mm_per_px: float
    left_mm: float
    """The table position of the centre of the cube's first column."""
    top_mm: float
    shape: tuple[int, int]
    """Rows and columns of the cube."""

    def table_mm(self, x_px: ArrayLike, y_px: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
        """The table position of a point of the cube."""
        return (
            self.left_mm + np.asarray(x_px) * self.mm_per_px,
            self.top_mm + np.asarray(y_px) * self.mm_per_px,
        )

    def sensor_px(
        self, band: int, x_px: ArrayLike, y_px: ArrayLike
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Where a point of the cube falls on the sensor in one band."""
        x, y = np.broadcast_arrays(*self.table_mm(x_px, y_px))
        for_x, for_y = np.array(self.coefficients[band])
        x, y = x / self.reach_mm, y / self.reach_mm
        return polyval2d(y, x, for_x), polyval2d(y, x, for_y)

    def warp(self, band: int) -> "Warp":
        rows, columns = self.shape
        x, y = self.table_mm(np.arange(columns), np.arange(rows))
        across = np.ascontiguousarray(polyvander(x / self.reach_mm, DEGREE).T, np.float32)
        down = polyvander(y / self.reach_mm, DEGREE) @ np.array(self.coefficients[band])
        seen = down[1] @ np.hstack([across[:, ::16], across[:, -1:]])
        reach = np.stack([seen.min(axis=1) - _MARGIN_PX, seen.max(axis=1) + 1 + _MARGIN_PX])
        return Warp(down.astype(np.float32), across, reach.astype(int))

    def parts(self, count: int) -> list[slice]:
        """The cube's rows in up to `count` parts, which give the same values as the whole."""
        height = _strip_rows(self.shape[1])
        strips = split(math.ceil(self.shape[0] / height), count)
        return [slice(each.start * height, each.stop * height) for each in strips]


@dataclass(frozen=True)
class Warp:
    """Resamples one band from the sensor's grid to the cube's.

    Stored maps would take 90 MB at full size. The polynomial is separable, so a strip of map is
    one small matrix product, and costs no more than reading it from memory.
    """

    down: NDArray[np.float32]
    """(axis, row, power)"""
    across: NDArray[np.float32]
    """(power, column)"""
    reach: NDArray[np.int_]
    """(2, row): each row of the cube reads the sensor's rows between these."""

    def part(self, rows: slice, sensor_rows: int) -> tuple["Warp", slice]:
        """The warp for some rows of the cube, and the rows of the sensor that it reads."""
        reach = self.reach[:, rows]
        top = min(max(int(reach.min()), 0), sensor_rows - _MARGIN_PX)
        bottom = max(int(reach.max()), _MARGIN_PX)
        return Warp(self.down[:, rows], self.across, reach), slice(top, bottom)

    def resample(self, plane: NDArray[Any], out: NDArray[Any], top: int = 0) -> None:
        """`plane` starts at row `top` of the sensor."""
        height = _strip_rows(out.shape[1])
        for first in range(0, len(out), height):
            strip = slice(first, first + height)
            map_x, map_y = self.down[:, strip] @ self.across
            if top:
                map_y -= top
            cv2.remap(plane, map_x, map_y, cv2.INTER_LINEAR, out[strip], cv2.BORDER_REPLICATE)

    def resample_mask(self, mask: NDArray[np.uint8], top: int = 0) -> NDArray[np.uint8]:
        """Non-zero wherever a marked pixel of the sensor has a share in the cube's."""
        out = np.empty((self.down.shape[1], self.across.shape[1]), np.uint8)
        self.resample(mask * np.uint8(255), out, top)
        return out


def _strip_rows(columns: int) -> int:
    return max(_STRIP_PX // columns, 1)
