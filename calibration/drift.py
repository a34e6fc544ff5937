"""What the reference patch says of one sweep: an ageing lamp, dust, or a wheel that stuck."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from calibration.patch import PatchReading, ReferencePatch

Cause = Literal["lamp", "dust", "wheel", "leak"]

UNLIT = 0.05
"""A band with less than this share of its light is dark."""
SAME_RATE = 0.02
"""Neighbouring filters that pass light this nearly alike cannot be told apart on the patch."""
MOST_STRAY = 0.005
"""Of full scale, in a frame taken through the blank slot."""

_STEP = 0.12
_DUSTY, _FILTHY = 0.03, 0.2


@dataclass(frozen=True)
class Drift:
    cause: Cause
    stop: bool
    message: str


@dataclass(frozen=True)
class DriftJudge:
    patch: ReferencePatch
    names: tuple[str, ...]
    wheel_order: tuple[int, ...] | None
    """The bands in the order of their slots; None for LEDs."""
    warn_pct: float
    stop_pct: float

    def judge(self, readings: Sequence[PatchReading]) -> list[Drift]:
        """Nothing for a healthy station. A finding that stops the line comes alone."""
        if max(reading.share for reading in readings) < UNLIT:
            wheel = ", and that the wheel is not stuck on its blank" if self.wheel_order else ""
            message = f"The lamp is out: the reference patch is dark. Check the lamp{wheel}."
            return [Drift("lamp", True, message)]
        selector = self._leds if self.wheel_order is None else self._wheel
        findings = [self._dust(readings), selector(readings), self._lamp(readings)]
        found = [finding for finding in findings if finding]
        return [finding for finding in found if finding.stop][:1] or found

    def _dust(self, readings: Sequence[PatchReading]) -> Drift | None:
        """A lamp dims all of the patch alike; dust dims a part of it."""
        soiling = max((r.soiling for r in readings if r.share > 5 * UNLIT), default=0.0)
        if soiling < _DUSTY:
            return None
        return Drift(
            "dust",
            soiling > _FILTHY,
            f"Dust or debris: part of the reference patch is {soiling:.0%} darker than the rest. "
            "Clean the patch and the camera's window, and keep pieces off the patch.",
        )

    def _leds(self, readings: Sequence[PatchReading]) -> Drift | None:
        """Each LED ages on its own, but never until all of them look the same."""
        shares = np.log([max(reading.share, UNLIT / 10) for reading in readings])
        seen = shares + np.log(np.mean(self.patch.rate, axis=1))
        clipped = any(reading.clipped for reading in readings)
        if clipped or np.ptp(seen) >= SAME_RATE / 3 or np.ptp(shares) <= SAME_RATE:
            return None
        return Drift(
            "wheel",
            True,
            "The LEDs do not switch: the reference patch is equally bright in every band. Check "
            "their drivers and the wiring of their enable pins.",
        )

    def _wheel(self, readings: Sequence[PatchReading]) -> Drift | None:
        """A lamp changes neighbouring bands alike; a missed slot repeats the band before it."""
        if self.wheel_order is None or len(self.wheel_order) < 2:
            return None
        order = list(self.wheel_order)
        if all(readings[band].clipped for band in order):
            return None
        shares = np.log([max(readings[band].share, UNLIT / 10) for band in order])
        steps = np.diff(shares)
        seen = steps + np.diff(np.log(np.mean(self.patch.rate, axis=1))[order])
        alike = np.abs(seen) < SAME_RATE / 3
        # Two bands may also look alike as they did at calibration, or by the tilt of a fading lamp.
        tilt = 0.0 if alike.all() else np.median(steps[~alike])
        repeated = alike & (np.minimum(np.abs(steps), np.abs(steps - tilt)) > SAME_RATE)
        wrong = np.flatnonzero(repeated | (np.abs(steps) > _STEP + 0.2 * abs(shares.mean())))
        if not wrong.size:
            return None
        first, second = order[wrong[0]], order[wrong[0] + 1]
        return Drift(
            "wheel",
            True,
            f"The filter wheel is stuck or missed a slot: the reference patch reads "
            f"{readings[first].share:.0%} in band {self.names[first]} but "
            f"{readings[second].share:.0%} in band {self.names[second]}. Check the servo, its "
            "supply and the wheel's hub, and that nothing covers the patch.",
        )

    def _lamp(self, readings: Sequence[PatchReading]) -> Drift | None:
        band = max(
            range(len(readings)), key=lambda b: (readings[b].clipped, abs(readings[b].share - 1))
        )
        reading = readings[band]
        change_pct = 100 * abs(reading.share - 1)
        if change_pct < self.warn_pct and not reading.clipped:
            return None
        stop = reading.clipped or change_pct > self.stop_pct
        what = "Lamp ageing" if reading.share < 1 else "The lamp has brightened"
        remedy = (
            "Check the lamp and its supply, then run `woodscan calibrate`."
            if stop
            else f"This is corrected up to {self.stop_pct:g}%. Run `woodscan calibrate` soon."
        )
        return Drift(
            "lamp",
            stop,
            f"{what}: band {self.names[band]} has {'over ' * reading.clipped}{reading.share:.0%} "
            f"of the light it had at calibration. {remedy}",
        )
