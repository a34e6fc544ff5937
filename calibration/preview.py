"""A cube as a colour picture for people."""

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.bands import BandSet
from calibration.cube import Cube

_BGR_NM = (460.0, 545.0, 615.0)
_SRGB = np.rint(255 * np.linspace(0, 1, 256) ** (1 / 2.2)).astype(np.uint8)


def preview(cube: Cube, width_px: int | None = None) -> NDArray[np.uint8]:
    """(row, column, BGR), at most `width_px` wide. A photograph comes back as it was."""
    rows, columns = cube.shape
    width_px = min(width_px or columns, columns)
    size = (width_px, max(round(rows * width_px / columns), 1))
    planes = (cv2.convertScaleAbs(cube.reflectance[band], alpha=255) for band in _bgr(cube.bands))
    picture = cv2.merge([cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in planes])
    is_reflectance = cube.bands.wavelength_nm is not None
    return np.asarray(cv2.LUT(picture, _SRGB) if is_reflectance else picture, dtype=np.uint8)


def _bgr(bands: BandSet) -> list[int]:
    """The bands nearest blue, green and red; failing that, the last, middle and first."""
    weights = bands.weights()
    if weights is not None:
        centres_nm = weights @ np.array(bands.wavelength_nm)
        nearest = [int(np.abs(centres_nm - nm).argmin()) for nm in _BGR_NM]
        if len(set(nearest)) > 1:
            return nearest
    return [len(bands) - 1, len(bands) // 2, 0]
