"""Counts to reflectance on the sensor's own grid: dark, white, bad pixels and validity."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

WEAKEST_WHITE = 0.04
"""A pixel whose white is less than this share of full scale above its dark is not measured."""
CLIPPED = 0.995
"""Counts from this share of full scale up are taken as clipped."""
GLINT = 1.1
"""Reflectance above this is a mirror image of the lamp, which says nothing of the surface."""

_STRIP_PX = 400_000
_GAIN_STEPS = np.iinfo(np.uint16).max

Plane = NDArray[np.float32]
Mask = NDArray[np.uint8]
"""Non-zero where a pixel was not measured."""


@dataclass(frozen=True)
class FlatField:
    """`reflectance = (counts - dark) * gain * unit`, at the exposure of the white.

    Both maps are 16-bit, which halves the memory they take and the time to read them.
    """

    dark: NDArray[np.uint16]
    """(band, row, column), or (1, row, column) where one dark serves all bands."""
    gain: NDArray[np.uint16]
    """(band, row, column); zero where the white was clipped or too weak."""
    unit: NDArray[np.float64]
    """(band,)"""
    repairs: NDArray[np.int32]
    """(3, n) flat indices: a bad pixel, and the two neighbours whose mean stands in for it."""
    full_scale: int

    @classmethod
    def from_references(
        cls,
        dark: NDArray[Any],
        white: NDArray[Any],
        panel_reflectance: ArrayLike,
        full_scale: int,
        *,
        bad: NDArray[np.bool_] | None = None,
        unusable: NDArray[np.bool_] | None = None,
    ) -> Self:
        """From mean frames shaped (band, row, column), and the panel's reflectance per band.

        `bad` (row, column) marks hot and dead pixels. `unusable` marks a white that is no
        good though its mean looks it, as where a single frame clipped.
        """
        weakest = WEAKEST_WHITE * full_scale
        whole_dark = np.rint(dark).astype(np.uint16)
        gain = np.zeros(white.shape, np.uint16)
        for band, plane in enumerate(white):
            signal = plane.astype(np.float32) - whole_dark[band % len(dark)]
            usable = (signal >= weakest) & (plane < CLIPPED * full_scale)
            if unusable is not None:
                usable &= ~unusable[band]
            if bad is not None:
                usable &= ~bad
            gain[band][usable] = np.rint(_GAIN_STEPS * weakest / signal[usable])
        unit = np.broadcast_to(panel_reflectance, len(white)) / (_GAIN_STEPS * weakest)
        repairs = np.empty((3, 0), np.int32) if bad is None else _plan_repairs(bad, gain)
        return cls(whole_dark, gain, unit, repairs, full_scale)

    def apply(
        self, band: int, counts: NDArray[np.uint16], scale: float, out: Plane, top: int = 0
    ) -> Mask | None:
        """Write one band's reflectance times `scale` to `out`; return its glints, if any.

        `out` may hold just some rows of the frame, from `top` on. Bad pixels are then not mended
        in its first and last row.
        """
        part = slice(top, top + len(out))
        counts = counts[part]
        dark, gain = self.dark[band % len(self.dark), part], self.gain[band, part]
        bad, one, other = self._repairs_within(part)
        factor, limit = float(self.unit[band] * scale), int(np.ceil(CLIPPED * self.full_scale))
        height = max(_STRIP_PX // counts.shape[1], 1)
        glints = None
        for first in range(0, len(counts), height):  # A strip is checked while it is in the cache.
            rows = slice(first, first + height)
            signal = cv2.subtract(counts[rows], dark[rows])
            cv2.multiply(signal, gain[rows], out[rows], factor, cv2.CV_32F)
            if counts[rows].max() >= limit or cv2.norm(out[rows], cv2.NORM_INF) > GLINT:
                glints = np.zeros(counts.shape, np.bool_) if glints is None else glints
                glints[rows] = (counts[rows] >= limit) | (out[rows] > GLINT)
        pixels = out.reshape(-1)
        pixels[bad] = (pixels[one] + pixels[other]) / 2
        if glints is None:
            return None
        flags = glints.reshape(-1)
        flags[bad] = flags[one] | flags[other]
        return glints.view(np.uint8) if glints.any() else None

    def _repairs_within(self, rows: slice) -> NDArray[np.int32]:
        """Those whose three pixels all lie in these rows, counted from the first of them."""
        height, width = self.gain.shape[1:]
        if rows.stop - rows.start == height:
            return self.repairs
        repairs: NDArray[np.int32] = self.repairs - rows.start * width
        inside = (repairs >= 0) & (repairs < (rows.stop - rows.start) * width)
        return repairs[:, inside.all(axis=0)]

    def blind(self, band: int) -> Mask | None:
        """The pixels of a band that are never measured, if any."""
        blind = self.gain[band] == 0
        blind.reshape(-1)[self.repairs[0]] = False
        return blind.view(np.uint8) if blind.any() else None


def _plan_repairs(bad: NDArray[np.bool_], gain: NDArray[np.uint16]) -> NDArray[np.int32]:
    """Each bad pixel takes the first pair of opposite neighbours that are both good."""
    good = np.pad(gain.all(axis=0), 1)
    width = bad.shape[1]
    rows, columns = np.nonzero(bad)
    plans = []
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        served = (
            good[rows + 1 + down, columns + 1 + right] & good[rows + 1 - down, columns + 1 - right]
        )
        index, step = rows[served] * width + columns[served], down * width + right
        plans.append(np.stack([index, index - step, index + step]))
        rows, columns = rows[~served], columns[~served]
    return np.concatenate(plans, axis=1).astype(np.int32)


@dataclass(frozen=True)
class Average:
    """A stack of frames, summed up."""

    mean: Plane
    peak: NDArray[np.uint16]
    variance: float
    """Of one pixel from frame to frame, in counts², averaged over the picture."""


def average(frames: Iterable[NDArray[np.uint16]]) -> Average:
    """Takes the memory of a few frames, however many there are."""
    stream = iter(frames)
    previous = next(stream)
    total, peak = previous.astype(np.uint32), previous.copy()
    count, squares = 1, 0.0
    for frame in stream:
        total += frame
        np.maximum(peak, frame, out=peak)
        squares += cv2.norm(frame, previous, cv2.NORM_L2SQR)
        previous, count = frame, count + 1
    variance = squares / (2 * max(count - 1, 1) * total.size)
    return Average(total.astype(np.float32) / np.float32(count), peak, variance)
