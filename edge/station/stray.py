"""Light that reaches the sensor past the filters, such as through a hood left open.

It makes clear wood look like defects. A look at the blank slot costs a move of the wheel, so one
is taken only when the reference patch has brightened.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from calibration.drift import MOST_STRAY
from calibration.flatfield import FlatField
from calibration.patch import PatchReading
from drivers.sweep import Step, burst, park
from edge.devices import Devices

_RISE = 1.005
_REST_S = 30.0
"""After a look that found nothing, so that an unsteady lamp does not slow the line."""
_BIN_PX = 16


class StrayWatch:
    """For one calibration."""

    def __init__(self, flat: FlatField, steps: Sequence[Step], blank_slot: int) -> None:
        self._flat, self._steps, self._blank_slot = flat, steps, blank_slot
        self._clean = np.ones(len(steps))
        """Each band's least share of light since the blank was last found dark."""
        self._clean_s = -math.inf
        self._leaking = False

    def finding(self, devices: Devices, readings: Sequence[PatchReading]) -> str | None:
        """What is wrong, in words, given the patch in the sweep that has just ended."""
        shares = np.array([reading.share for reading in readings])
        self._clean = np.minimum(self._clean, shares)
        rested = devices.clock.now() - self._clean_s >= _REST_S
        if not (self._leaking or (rested and (shares > _RISE * self._clean).any())):
            return None
        stray = self._look(devices)
        self._leaking = stray > MOST_STRAY
        if not self._leaking:
            self._clean, self._clean_s = shares, devices.clock.now()
            return None
        return (
            f"Light leaks in: a dark frame holds {stray:.1%} of full scale more than at "
            f"calibration, and the limit is {MOST_STRAY:.1%}. Close the hood, and look for gaps "
            "between wheel, lens and camera."
        )

    def _look(self, devices: Devices) -> float:
        """The brightest part of a dark frame, as a share of full scale above the calibration's."""
        band = int(np.argmax([step.exposure_us for step in self._steps]))
        blank = Step(self._blank_slot, self._steps[band].exposure_us, self._steps[band].gain)
        frame = next(burst(devices.camera, devices.selector, devices.clock, blank, 1))
        park(devices.camera, devices.selector, self._steps)
        dark = self._flat.dark[band % len(self._flat.dark)]
        # The median keeps out pixels that have turned hot since.
        extra = cv2.medianBlur(cv2.subtract(frame.counts, dark, dtype=cv2.CV_16S), 3)
        bins = cv2.resize(extra, None, fx=1 / _BIN_PX, fy=1 / _BIN_PX, interpolation=cv2.INTER_AREA)
        return float(bins.max()) / self._flat.full_scale
