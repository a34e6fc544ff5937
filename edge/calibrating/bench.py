"""Camera and selector, as calibration uses them: averaged frames, exposures and warm-up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibration.drift import MOST_STRAY
from calibration.flatfield import CLIPPED, Average, Plane, average
from calibration.measuring.field import binned, within
from calibration.measuring.refusal import CalibrationRefused
from calibration.patch import Box
from drivers.devices import Frame
from drivers.sweep import Step, burst
from edge.calibrating.hands import Progress
from edge.config.station import StationConfig
from edge.devices import Devices

_AIM = 0.85
"""The white's peak, as a share of the range. The rest is room for noise and for lamp drift."""
DIMMEST_WHITE = 0.25
_UNLIT = 0.005
_FRAME_US = 16_000.0
"""A longer exposure slows the camera below 60 frames a second."""
_STEADY, _STEADY_S, _WATCH_S, _PATIENCE_S = 0.002, 30, 5, 1800


@dataclass(frozen=True)
class Stack:
    """One averaged frame per band."""

    mean: NDArray[np.float32]
    clipped: NDArray[np.bool_]
    variance: list[float]
    exposure: list[float]
    """Microseconds times gain, as the camera reported them."""


class Bench:
    def __init__(self, config: StationConfig, devices: Devices, progress: Progress) -> None:
        self._devices, self._progress, self._gain = devices, progress, config.camera.gain
        self._blank, self.leds = config.selector.blank_slot, config.selector.kind == "leds"
        self.names = [band.name for band in config.bands]
        self.slots = [band.slot for band in config.bands]
        self.full_scale: int = 2**devices.camera.mode.bit_depth - 1
        self._shortest_us, longest_us = devices.camera.exposure_limits_us
        self._longest_us = min(longest_us, 1000 * config.calibration.max_exposure_ms)
        self.black = float(np.median(self._average(self._blank, self._shortest_us, 1)[0].mean))

    def plane(self, band: int, exposure_us: float, frames: int) -> Plane:
        return self._average(self.slots[band], exposure_us, frames)[0].mean

    def frame(self, band: int, exposure_us: float) -> Frame:
        devices, step = self._devices, Step(self.slots[band], exposure_us, self._gain)
        return next(burst(devices.camera, devices.selector, devices.clock, step, 1))

    def stack(self, exposures_us: Sequence[float], frames: int) -> Stack:
        taken = [
            self._average(slot, exposure_us, frames)
            for slot, exposure_us in zip(self.slots, exposures_us, strict=True)
        ]
        return Stack(
            np.stack([each.mean for each, _ in taken]),
            np.stack([each.peak >= CLIPPED * self.full_scale for each, _ in taken]),
            [each.variance for each, _ in taken],
            [exposure for _, exposure in taken],
        )

    def darks(
        self, exposures_us: Sequence[float], frames: int
    ) -> tuple[NDArray[np.float32], float]:
        """Each band's dark, and the variance of a dark pixel.

        Dark current is linear in time, so the longest and shortest exposures give all between.
        """
        low_us, high_us = min(exposures_us), max(exposures_us)
        low, high = (self._average(self._blank, us, frames)[0] for us in (low_us, high_us))
        shares = (np.array(exposures_us, np.float32) - low_us) / max(high_us - low_us, 1)
        darks = low.mean + shares[:, None, None] * (high.mean - low.mean)
        return darks.astype(np.float32), high.variance

    def expose(self, subject: str) -> list[float]:
        """For each band, the exposure that brings the brightest part of the picture near full."""
        found = [self.find_exposure(band) for band in range(len(self.slots))]
        exposures_us, levels = (np.array(column) for column in zip(*found, strict=True))
        if levels.max() < _UNLIT:
            wheel = "" if self.leds else ", and that the wheel is not stuck on its blank slot"
            raise CalibrationRefused(
                "lamp-off",
                None,
                "no band gets any light",
                f"Check that the lamp is on and the lens cap off{wheel}",
            )
        if levels.max() >= CLIPPED:
            raise CalibrationRefused(
                "clipped",
                self.names[levels.argmax()],
                f"the {subject} clips even at {self._shortest_us:.0f} µs",
                "Close the aperture, lower `camera.gain` or dim the lamp",
            )
        if levels.min() < DIMMEST_WHITE:
            raise CalibrationRefused(
                "dim",
                self.names[levels.argmin()],
                f"the {subject} is too dim, at {levels.min():.1%} of full scale in "
                f"{self._longest_us / 1000:g} ms where {DIMMEST_WHITE:.0%} is needed",
                "Check the lamp and this band's filter, open the aperture, or raise "
                "`calibration.max_exposure_ms`",
            )
        self._check_blank(int(exposures_us.argmax()), float(exposures_us.max()))
        # Speed is worth a third of the signal; with LEDs, where a change costs six frames, half.
        exposures_us[(exposures_us > _FRAME_US) & (exposures_us < 1.5 * _FRAME_US)] = _FRAME_US
        if self.leds and exposures_us.max() <= 2 * exposures_us.min():
            exposures_us[:] = exposures_us.min()
        return [float(round(exposure_us)) for exposure_us in exposures_us]

    def warm_up(self, patch: Box, exposure_us: float) -> None:
        """Wait until the first band's light on the reference patch holds still."""
        levels: list[float] = []
        for waited_s in range(0, _PATIENCE_S, _WATCH_S):
            levels.append(float(within(self.plane(0, exposure_us, 2), patch).mean()) - self.black)
            recent = levels[-1 - _STEADY_S // _WATCH_S :]
            change = float(np.ptp(recent)) / max(max(recent), 1.0)
            if waited_s >= _STEADY_S and change < _STEADY:
                return
            if waited_s and waited_s % _STEADY_S == 0:
                self._progress(f"The lamp is warming up: it changed {change:.1%} in {_STEADY_S} s")
            self._devices.clock.sleep(_WATCH_S)
        raise CalibrationRefused(
            "lamp-unstable",
            self.names[0],
            f"after {_PATIENCE_S // 60} minutes the light still changes by {change:.1%}",
            "Run the lamp from a regulated DC supply, and keep daylight off the table",
        )

    def find_exposure(self, band: int) -> tuple[float, float]:
        """The best exposure within the limits, and the share of the range that it fills."""
        exposure_us = min(2000.0, self._longest_us)
        for _ in range(12):
            level = float(self._levels(self.slots[band], exposure_us).max())
            factor = 0.25 if level >= CLIPPED else min(_AIM / max(level, 1e-6), 20)
            better_us = min(max(exposure_us * factor, self._shortest_us), self._longest_us)
            if abs(better_us / exposure_us - 1) < 0.02:
                break
            exposure_us = better_us
        return exposure_us, level

    def _check_blank(self, band: int, exposure_us: float) -> None:
        bins = self._levels(self._blank, exposure_us)
        stray = float(binned(bins).max())  # Binned again, or read noise would pass for a leak.
        if not self.leds and bins.max() > 0.8 * self._levels(self.slots[band], exposure_us).max():
            raise CalibrationRefused(
                "stuck-wheel",
                self.names[band],
                "the blank slot shows the same picture as this filter, so the wheel is stuck",
                "Check the servo, its supply and the wheel's hub with `woodscan doctor`",
            )
        if stray > MOST_STRAY:
            raise CalibrationRefused(
                "light-leak",
                self.names[band],
                f"light leaks in: a dark frame holds {stray:.1%} of full scale, and the limit is "
                f"{MOST_STRAY:.1%}",
                "Close the hood, and check that every LED turns off"
                if self.leds
                else "Seal the gaps between wheel, lens and camera, and check the blank slot",
            )

    def _levels(self, slot: int, exposure_us: float) -> Plane:
        """One binned frame, from 0 at black to 1 at full scale."""
        bins = binned(self._average(slot, exposure_us, 1)[0].mean)
        return (bins - np.float32(self.black)) / np.float32(self.full_scale - self.black)

    def _average(self, slot: int, exposure_us: float, frames: int) -> tuple[Average, float]:
        devices, exposures = self._devices, []

        def counts(frame: Frame) -> NDArray[np.uint16]:
            exposures.append(frame.exposure_us * frame.gain)
            return frame.counts

        step = Step(slot, exposure_us, self._gain)
        taken = burst(devices.camera, devices.selector, devices.clock, step, frames)
        return average(map(counts, taken)), float(np.mean(exposures))
