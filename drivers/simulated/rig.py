"""The physical station: lamp × filter × sensor over whatever lies on the table."""

import math
import queue
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from drivers.clock import Clock
from drivers.optics import WAVELENGTH_NM, Curve, on_grid
from drivers.simulated.faults import Fault, Pluggable
from drivers.simulated.lens import Image, Lens
from drivers.simulated.mechanics import LedRing, Wheel
from drivers.simulated.scene import Scene, uniform_scene
from drivers.simulated.sensor import NoisySensor

TABLE_REFLECTANCE = 0.02
PATCH_REFLECTANCE = 0.8

_WHITE_COUNTS_PER_US = 0.076
"""The dimmest band's white reaches 80% of full scale in 10 ms."""
_LEAK_COUNTS_PER_US = 0.012
_SPOT_MM = 10.0
_LAMP_FAULTS: dict[Fault, float] = {"lamp-off": 0.0, "dim-lamp": 0.002, "bright-lamp": 2000.0}


@dataclass(frozen=True)
class RigParts:
    """What the rig is really built from, which the station's configuration may misstate."""

    lamp: Curve
    sensor: Curve
    bands: Mapping[int, Curve]
    """Each slot's filter, or its LED. Other slots are blank."""
    slot_deg: Sequence[float] | None
    """Where the wheel's slots are; None for LEDs."""
    size_px: tuple[int, int] = (728, 544)


class Rig:
    """Set its attributes and `faults` at any time; the next frame shows the effect."""

    PATCH_MM = (-297.0, -30.0, -265.0, 30.0)
    """The grey reference patch, fixed above the table at the edge of the field."""

    def __init__(
        self, parts: RigParts, clock: Clock, seed: int = 0, faults: Iterable[Fault] = ()
    ) -> None:
        self.parts = parts
        self.clock = clock
        self.faults: set[Fault] = set(faults)
        self.unplugged: set[Pluggable] = set()
        self.lamp_level = 1.0
        """At 600 nm. An ageing filament runs cooler, so blue fades more."""
        self.dust = 0.0
        """The mean share of light lost to dust on the window."""
        self.spot_mm = (0.0, 0.0)
        """Where the spectroradiometer is aimed."""
        self.panel: Curve = on_grid([380, 450, 800, 1100], [0.978, 0.986, 0.989, 0.988])
        self.beam_pulses: queue.SimpleQueue[tuple[float, float]] = queue.SimpleQueue()
        """When the photo-eye's output went active, and for how long."""
        self.on_cable_change: list[Callable[[], None]] = []
        self.selector: Wheel | LedRing = (
            LedRing(clock, self._stuck)
            if parts.slot_deg is None
            else Wheel(clock, parts.slot_deg, self._stuck)
        )
        self.seed = seed
        rng = np.random.default_rng([seed, 0])
        self.lens = Lens(parts.size_px, max(parts.bands) + 1, rng, parts.slot_deg is not None)
        # A smaller mode bins the pixels, and so gathers more electrons for each count.
        self.sensor = NoisySensor(parts.size_px, 10 * (1456 / parts.size_px[0]) ** 2, rng)
        self.table_mm = self.lens.table_mm
        self.field_mm = tuple(side * self.lens.mm_per_px for side in parts.size_px)
        self._flat = self.lens.shading() * self.sensor.draw_sensitivity()
        self._counts_per_us = self._white_counts_per_us(rng)
        self._lamp_on_s = clock.now() if "cold-lamp" in self.faults else -math.inf
        self._last_view: tuple[object, Image] | None = None
        self.show(None)

    def show(self, scene: Scene | None, centre_mm: tuple[float, float] = (0.0, 0.0)) -> None:
        """Lay a scene on the table, or clear it."""
        self._scene, self._centre_mm, self._shown_s = scene, np.array(centre_mm), self.clock.now()
        self._last_view = None

    def show_panel(
        self,
        size_mm: tuple[float, float] | None = None,
        centre_mm: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        """Lay the Spectralon panel as a technician would, or with the faults would fail to."""
        panel = uniform_scene(WAVELENGTH_NM, self.panel, size_mm)
        if "dirty-panel" in self.faults:
            panel = replace(panel, weights=panel.weights * _smudges(panel.weights.shape[1:]))
        self.show(None if "no-panel" in self.faults else panel, centre_mm)

    def nudge(self, dx_mm: float, dy_mm: float) -> None:
        self._centre_mm = self._centre_mm + np.array([dx_mm, dy_mm])

    def switch_on_lamp(self) -> None:
        """Start the lamp from cold: 6% low, closing in with a time constant of 40 s."""
        self._lamp_on_s = self.clock.now()

    def break_beam(self) -> None:
        """A piece arrives at the photo-eye, whose output chatters before it holds."""
        now_s = self.clock.now()
        for before_s, length_s in ((0.004, 0.001), (0.002, 0.001), (0.0, 2.0)):
            self.beam_pulses.put((now_s - before_s, length_s))

    def unplug(self, device: Pluggable) -> None:
        self._set_unplugged(self.unplugged | {device})

    def plug(self, device: Pluggable) -> None:
        self._set_unplugged(self.unplugged - {device})

    def response(self, slot: int) -> Curve:
        """The truth: how much each wavelength counts in a slot's reflectance. It sums to 1."""
        weights = self._band_curve(slot) * self._fade()
        return np.asarray(weights / weights.sum())

    def expose(self, start_s: float, exposure_us: float, gain: float) -> NDArray[np.uint16]:
        """The frame whose exposure began at `start_s`, wherever the selector was meanwhile."""
        moments = np.linspace(start_s, start_s + exposure_us / 1e6, 5)
        shares: Counter[int] = Counter()
        for moment_s in moments:
            shares.update(self.selector.open_slots(moment_s))
        light = self._light(start_s) * exposure_us * gain / moments.size
        views = []
        for position, share in shares.items():
            slot = self._filter_at(position)
            if slot in self.parts.bands:
                fade = np.average(self._fade(), weights=self._band_curve(slot))
                counts = share * light * fade * self._counts_per_us[slot]
                views.append((self._view(slot, start_s), counts))

        def signal_of(rows: slice) -> Image:
            signal = np.zeros_like(self._flat[rows])
            for view, counts in views:
                cv2.scaleAdd(view[rows], counts, signal, dst=signal)
            if dust := self.dust or 0.1 * ("dust" in self.faults):
                signal *= np.maximum(1 - np.float32(dust) * self._dust_pattern[rows], 0)
            if "light-leak" in self.faults:
                across = np.linspace(0.4, 1.6, self.parts.size_px[0], dtype=np.float32)
                signal += across * np.float32(_LEAK_COUNTS_PER_US * exposure_us * gain)
            return signal

        return self.sensor.read(signal_of, exposure_us, gain)

    def radiance(self) -> Curve:
        """What the spectroradiometer sees, in W/(sr·m²·nm)."""
        now_s = self.clock.now()
        source = self.parts.lamp
        if isinstance(self.selector, LedRing):
            lit = (self.parts.bands[slot] for slot in self.selector.open_slots(now_s))
            source = sum(lit, np.zeros_like(source))
        return np.asarray(0.2 * self._light(now_s) * self._fade() * source * self._spot(now_s))

    def _set_unplugged(self, devices: set[Pluggable]) -> None:
        self.unplugged = devices
        for notify in self.on_cable_change:
            notify()

    def _stuck(self) -> bool:
        return "stuck-wheel" in self.faults

    def _band_curve(self, slot: int) -> Curve:
        lamp = 1.0 if isinstance(self.selector, LedRing) else self.parts.lamp
        return np.asarray(lamp * self.parts.bands[slot] * self.parts.sensor)

    def _white_counts_per_us(self, rng: np.random.Generator) -> dict[int, float]:
        # Each LED's current is trimmed to roughly match the others.
        power = {
            slot: rng.uniform(1, 1.3)
            if isinstance(self.selector, LedRing)
            else float(self._band_curve(slot).sum())
            for slot in self.parts.bands
        }
        return {slot: _WHITE_COUNTS_PER_US * power[slot] / min(power.values()) for slot in power}

    def _filter_at(self, position: int) -> int:
        if "swapped-filters" not in self.faults:
            return position
        slots = sorted(self.parts.bands)
        one, other = slots[len(slots) // 4], slots[len(slots) * 2 // 3]
        return {one: other, other: one}.get(position, position)

    def _light(self, time_s: float) -> float:
        warmth = 1 - 0.06 * math.exp(-max(time_s - self._lamp_on_s, 0) / 40)
        return warmth * math.prod(_LAMP_FAULTS.get(fault, 1.0) for fault in self.faults)

    def _fade(self) -> Curve:
        level = self.lamp_level * (0.85 if "faded-lamp" in self.faults else 1.0)
        return np.asarray(max(level, 1e-9) ** (600 / WAVELENGTH_NM))

    def _scene_centre_mm(self, time_s: float) -> NDArray[np.float64]:
        creep_mm = 10 * (time_s - self._shown_s) if "moving-piece" in self.faults else 0.0
        return np.asarray(self._centre_mm + np.array([creep_mm, 0.0]))

    def _view(self, slot: int, time_s: float) -> Image:
        """Reflectance × shading at each pixel. A burst of one band reuses it."""
        response, centre_mm = self.response(slot), self._scene_centre_mm(time_s)
        blur_px = self.lens.blur_px[slot] * (6 if "bad-focus" in self.faults else 1)
        key = (slot, response.tobytes(), centre_mm.tobytes(), blur_px)
        if self._last_view is not None and self._last_view[0] == key:
            return self._last_view[1]
        self._last_view = None  # Freed before the next is made.
        if (scene := self._scene) is None:
            seen = np.full(self._flat.shape, TABLE_REFLECTANCE, np.float32)
        else:
            readings = (_spectra(scene) @ response).astype(np.float32)
            picture = np.tensordot(readings, scene.weights, 1)
            seen = self.lens.view(slot, picture, scene.mm_per_px, centre_mm, TABLE_REFLECTANCE)
        self.lens.paint(slot, seen, self.PATCH_MM, PATCH_REFLECTANCE)
        cv2.GaussianBlur(seen, (0, 0), blur_px, dst=seen)
        np.maximum(seen, 0, out=seen)
        seen *= self._flat
        self._last_view = key, seen
        return seen

    def _spot(self, time_s: float) -> Curve:
        table = np.full(WAVELENGTH_NM.shape, TABLE_REFLECTANCE)
        if (scene := self._scene) is None:
            return table
        x_mm, y_mm = self.spot_mm - self._scene_centre_mm(time_s)
        rows_mm, columns_mm = (
            (np.arange(side) - (side - 1) / 2) * scene.mm_per_px for side in scene.weights.shape[1:]
        )
        radius_mm = max(_SPOT_MM / 2, scene.mm_per_px * 0.71)
        inside = (rows_mm[:, np.newaxis] - y_mm) ** 2 + (columns_mm - x_mm) ** 2 <= radius_mm**2
        if not inside.any():
            return table
        return np.asarray(scene.weights[:, inside].mean(axis=1) @ _spectra(scene))

    @cached_property
    def _dust_pattern(self) -> Image:
        """Mottling a few millimetres across, with a mean of 1."""
        specks = np.random.default_rng([self.seed, 1]).exponential(size=(136, 182))
        return np.asarray(cv2.resize(specks.astype(np.float32), self.parts.size_px))


def _spectra(scene: Scene) -> NDArray[np.float64]:
    return np.array([on_grid(scene.wavelength_nm, spectrum) for spectrum in scene.spectra])


def _smudges(shape: tuple[int, ...]) -> Image:
    """Thumb marks of resin on a panel of one pixel to the millimetre."""
    marks = np.ones(shape, np.float32)
    for across, down, radius_mm in ((0.42, 0.45, 14), (0.6, 0.62, 10), (0.3, 0.7, 8)):
        centre = round(across * shape[1]), round(down * shape[0])
        cv2.ellipse(marks, centre, (radius_mm, radius_mm * 2 // 3), 30, 0, 360, (0.75,), -1)
    return np.asarray(cv2.GaussianBlur(marks, (0, 0), 2))
