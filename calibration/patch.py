"""The reference patch: a white strip at the edge of the field that every frame includes."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.stored import Stored
from drivers.devices import Frame

Box = tuple[int, int, int, int]

_CELLS_ALONG, _CELLS_ACROSS = 6, 2
_CLEAN = 0.01


def cell_means(plane: NDArray[Any], box: Box) -> NDArray[np.float64]:
    """The mean of each of the twelve cells of `box`."""
    x0, y0, x1, y1 = box
    grid = (_CELLS_ALONG, _CELLS_ACROSS) if x1 - x0 > y1 - y0 else (_CELLS_ACROSS, _CELLS_ALONG)
    inside = plane[y0:y1, x0:x1].astype(np.float64)
    return np.asarray(cv2.resize(inside, grid, interpolation=cv2.INTER_AREA), np.float64).ravel()


@dataclass(frozen=True)
class PatchReading:
    share: float
    """The light on the patch's clean cells, as a share of what it was at calibration."""
    soiling: float
    """How much darker than that the darkest cell is."""
    clipped: bool


class ReferencePatch(Stored):
    box_px: Box
    """On the sensor; inside the patch in every band."""
    outline_px: Box
    """On the sensor; around the patch in every band."""
    dark: list[list[float]]
    """(band, cell) counts."""
    rate: list[list[float]]
    """(band, cell) counts above dark per microsecond, at unit gain."""
    full_scale: int

    def read(self, band: int, frame: Frame) -> PatchReading:
        cells = cell_means(frame.counts, self.box_px).tolist()  # Too few for numpy to be quicker.
        exposure = frame.exposure_us * frame.gain
        readings = zip(cells, self.dark[band], self.rate[band], strict=True)
        shares = sorted((cell - dark) / exposure / rate for cell, dark, rate in readings)
        # Dust only darkens white, so the brighter cells are the ones that show the lamp.
        bright = shares[len(shares) * 3 // 4]
        clean = [each for each in shares if abs(each - bright) <= _CLEAN * abs(bright)]
        share = sum(clean) / len(clean)
        soiling = 1 - shares[0] / share if share > 0 else 0.0
        return PatchReading(share, soiling, max(cells) > 0.98 * self.full_scale)
