"""One slice made ready for any classifier: outline, pith, grey scale and polar grid."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from models.ct.outline import Outline, Plane, find_outline
from models.ct.pith import find_pith
from models.regions import box_of, window

RAYS = 360
STEPS = 112
REACH = 1.12
"""The grid's outer edge as a share of the smoothed radius, which bark and stubs stand above."""

AZIMUTH = ((np.arange(RAYS) + 0.5) * (2 * np.pi / RAYS)).astype(np.float32)
"""Of each ray, in radians from the picture's x axis towards its y axis: clockwise on a screen."""
SHARE = ((np.arange(STEPS) + 0.5) * (REACH / STEPS)).astype(np.float32)
"""Of each step: its distance from the pith over the smoothed radius along its ray."""


@dataclass(frozen=True)
class Section:
    """Planes on the polar grid are (ray, step). Pixels are square."""

    values: Plane
    outline: Outline
    pith_px: tuple[float, float]

    @cached_property
    def surface_px(self) -> Plane:
        """(ray,) from the pith to the log's surface."""
        distance = np.arange(0, max(self.values.shape), max(self.outline.radius_px / 200, 0.5))
        distance = distance[distance < 3 * self.outline.radius_px].astype(np.float32)
        inside = cv2.remap(self.outline.mask.view(np.uint8), *self.at(distance), cv2.INTER_NEAREST)
        return np.asarray(np.maximum((inside * distance).max(axis=1), 1), np.float32)

    @cached_property
    def radius_px(self) -> Plane:
        """(ray,) the same, smoothed so that the grid follows the rings and not the bark."""
        return blur(self.surface_px[:, None], 10, 0)[:, 0]

    @cached_property
    def distance_px(self) -> Plane:
        """(ray, step) from the pith."""
        return np.asarray(self.radius_px[:, None] * SHARE, np.float32)

    @cached_property
    def inside(self) -> NDArray[np.bool_]:
        """(ray, step) the cells that are on the log."""
        return self.distance_px <= self.surface_px[:, None]

    @cached_property
    def density(self) -> Plane:
        """The slice with air at 0 and the log's usual densest layer, its wet sapwood, at 1.

        The scanner's window and the file's bit depth drop out. That layer is the median over the
        rays of each ray's peak, which a whorl of knots does not move.
        """
        above_air = self.values - np.float32(self.outline.air)
        rays = cv2.remap(above_air, *self.at(self.distance_px[::4]), cv2.INTER_LINEAR)
        level = np.median(cv2.blur(rays * self.inside[::4], (9, 1)).max(axis=1))
        return np.maximum(above_air / np.float32(max(float(level), 1e-20)), 0)

    @cached_property
    def box(self) -> tuple[slice, slice]:
        """The rows and columns that hold the log."""
        return window(box_of(self.outline.mask))

    @property
    def clipped_share(self) -> float:
        """Of the log's pixels, at its highest value: the top of the scanner's window."""
        values = self.values[::2, ::2][self.outline.mask[::2, ::2]]
        return float(np.mean(values == values.max()))

    def at(self, distance_px: Plane) -> tuple[Plane, Plane]:
        """x and y in the slice of (step,) or (ray, step) distances along evenly chosen rays."""
        azimuth = AZIMUTH[:: RAYS // len(distance_px) if distance_px.ndim == 2 else 1, None]
        x, y = np.array(self.pith_px, np.float32)
        return x + distance_px * np.cos(azimuth), y + distance_px * np.sin(azimuth)

    def offsets_px(self) -> tuple[Plane, Plane]:
        """x and y from the pith, of each pixel in `box`."""
        rows, columns = self.box
        x, y = np.meshgrid(
            (np.arange(columns.start, columns.stop) - self.pith_px[0]).astype(np.float32),
            (np.arange(rows.start, rows.stop) - self.pith_px[1]).astype(np.float32),
        )
        return x, y

    def to_polar(self, labels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        places = self.at(self.distance_px)
        cells = cv2.remap(labels, *places, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(cells, np.uint8)

    def cells_touched(self, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Every cell that holds a marked pixel. `to_polar` misses what lies between two rays."""
        rows, columns = np.nonzero(marked)
        offsets = columns + 1j * rows - complex(*self.pith_px)
        rays = np.floor(np.angle(offsets) * (RAYS / (2 * np.pi))).astype(np.intp) % RAYS
        steps = (np.abs(offsets) / self.radius_px[rays] * (STEPS / REACH)).astype(np.intp)
        cells = self.to_polar(marked.view(np.uint8)) > 0
        cells[rays, np.minimum(steps, STEPS - 1)] = True
        return cells

    def from_polar(self, planes: list[Plane]) -> list[Plane]:
        """Planes of the grid, interpolated at each pixel in `box`."""
        distance, azimuth = cv2.cartToPolar(*self.offsets_px())
        ray = np.asarray(azimuth * np.float32(RAYS / (2 * np.pi)), np.float32)
        steps_per_px = np.float32(STEPS / REACH) / self.radius_px
        step = distance * steps_per_px.take(ray.astype(np.intp), mode="clip") - np.float32(0.5)
        # One ray is added before the first, which moves ray centres from n + 0.5 to n + 1.
        ray += 0.5
        return [
            np.asarray(
                cv2.remap(
                    _wrapped(plane, 1), step, ray, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
                )
            )
            for plane in planes
        ]


def prepare(values: Plane) -> Section:
    """Raises `NoLog` for a slice of air, and `BrightGround` for a photograph."""
    outline = find_outline(values)
    return Section(values, outline, find_pith(values, outline))


def blur(plane: Plane, rays: float, steps: float) -> Plane:
    """A Gaussian blur on the polar grid, with these standard deviations."""
    margin = int(np.ceil(2.5 * rays))
    size = 2 * int(np.ceil(2.5 * steps)) + 1, 2 * margin + 1
    smooth = cv2.GaussianBlur(
        _wrapped(plane, margin), size, sigmaX=steps, sigmaY=rays, borderType=cv2.BORDER_REPLICATE
    )
    return np.asarray(smooth[margin : margin + len(plane)], np.float32)


def around(plane: Plane, operation: int, rays: int) -> Plane:
    """Grey morphology along the rings, by a line of an odd number of rays."""
    line = np.ones((rays, 1), np.uint8)
    return np.asarray(cv2.morphologyEx(_wrapped(plane, rays), operation, line)[rays:-rays])


def _wrapped(plane: Plane, rays: int) -> Plane:
    return np.asarray(cv2.copyMakeBorder(plane, rays, rays, 0, 0, cv2.BORDER_WRAP), np.float32)
